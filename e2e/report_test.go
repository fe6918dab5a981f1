package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTerminationLogIsWholeWithin4KiB(t *testing.T) {
	t.Parallel()
	const open = 100
	path := filepath.Join(tempDir(t), "termination-log")
	s := start(t, spec{flags: []string{"--timeout", "0", "--report", path}})
	stream := s.upgrade()
	for i := range open {
		session := stream.call("session/open", object{})["session"]
		stream.call("tx/begin", object{"session": session, "id": fmt.Sprint(i, strings.Repeat("x", 1000))})
	}
	s.signal(syscall.SIGTERM)
	s.wantExit(124)
	if size := ok(os.Stat(path))(t).Size(); size > 4096 {
		t.Errorf("the report has %d bytes", size)
	}
	got := decode[report](t, readFile(t, path))
	equal(t, "exit code", got.ExitCode, 124)
	equal(t, "abandoned", got.lost(), map[string]int{"transaction": open})
	equal(t, "result of the hook", got.hook("transactions").Result, "timeout")
}
