package e2e

import (
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestBadSettingExits125BeforeTheAppStarts(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", freeAddr(t))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	busy := listener.Addr().String()

	flags := func(flags ...string) spec { return spec{flags: flags} }
	for name, c := range map[string]struct {
		spec  spec
		cause []string
	}{
		"flag":                {flags("--timeuot", "5"), []string{"timeuot"}},
		"key":                 {spec{yaml: "timeout: 5\n\nkill-afetr: 1\n"}, []string{"kill-afetr", "3", "kill-after"}},
		"variable":            {spec{env: []string{"FWDSUPERVISOR_KILL_AFTER=soon"}}, []string{"kill", "soon"}},
		"busy port of a gate": {flags("--gate", busy+"="+freeAddr(t)), []string{busy, "in use"}},
		"busy port of --http": {flags("--http", busy), []string{busy, "in use"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.program = binary
			s := prepare(t, c.spec)
			s.launch().wantExit(125)
			// Without the folder's name, in which a line number might be found by chance.
			message := strings.ToLower(strings.ReplaceAll(s.stderr(), s.home, ""))
			for _, part := range c.cause {
				contains(t, "error", message, strings.ToLower(part))
			}
			s.wantJournal()
		})
	}
}

func TestSocketInUseIsNotTakenOver(t *testing.T) {
	long(t)
	first := start(t, spec{})
	second := prepare(t, spec{flags: []string{"--socket", first.socket}})
	contains(t, "error", second.launch().wantExit(125).stderr(), first.socket)
	second.wantJournal()
	equal(t, "pid behind the socket", first.status().PID, first.cmd.Process.Pid)
}

func TestExitCodeOfAnAppThatIsNotStopped(t *testing.T) {
	t.Parallel()
	plainFile := writeFile(t, tempDir(t), "server.txt", "text")
	for name, c := range map[string]struct {
		app  []string
		code int
		log  string
	}{
		"success":        {[]string{"true"}, 0, ""},
		"its own code":   {[]string{"sh", "-c", "exit 42"}, 42, ""},
		"a signal":       {[]string{"sh", "-c", "kill -KILL $$"}, 137, ""},
		"not executable": {[]string{plainFile}, 126, plainFile},
		"not in PATH":    {[]string{"no-such-server"}, 127, "no-such-server"},
		"no such file":   {[]string{"/nonexistent/server"}, 127, "/nonexistent/server"},
	} {
		t.Run(name, func(t *testing.T) {
			contains(t, "log", prepare(t, spec{program: binary, app: c.app}).launch().wantExit(c.code).stderr(), c.log)
		})
	}
}

func TestStopReturnsTheCodeOfAnAppThatFailsToShutDown(t *testing.T) {
	long(t)
	s := start(t, spec{app: serve("-exit", "3")})
	s.cli("stop").wantExit(3)
	s.wantExit(3)
}

func TestIdleAppStopsWithoutSleepingOutItsGrace(t *testing.T) {
	t.Parallel()
	s, _ := startGated(t, spec{flags: []string{"--timeout", "1h", "--kill-after", "1h"}})
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
	s.wantJournal("app started", "app got SIGTERM", "app exited")
}

func TestAppsDeathEndsTheWaitForItsWork(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{flags: []string{"--timeout", "-1"}})
	s.begin()
	sent := s.holdRequests(url+"/hold/slow", 1)
	s.signal(syscall.SIGTERM)
	s.waitHook("gates")
	must(t, syscall.Kill(s.pidOf("app"), syscall.SIGKILL))

	if s.wait() == 0 {
		t.Error("exit code 0, although work was lost")
	}
	equal(t, "requests completed", sent.completed(), 0)
	equal(t, "finished", s.report().Finished, 0)
}

func TestAppExitingByItselfRunsActionsButNoProbes(t *testing.T) {
	long(t)
	s := start(t, spec{app: serve("-exit", "9"), flags: []string{"--timeout", "-1"}, yaml: `
hooks:
  - {name: queue, suspend: {exec: [TESTAPP, note, suspend queue]}}
  - {name: jobs, wait: {exec: [echo, "5"]}}
`})
	s.release("app-exit")
	s.wantExit(9)
	s.wantJournal("app started", "app exited", "suspend queue")
}

func TestStdioPassesThroughUntouched(t *testing.T) {
	t.Parallel()
	const text = "one\r\n\x00\xff two"
	s := prepare(t, spec{app: []string{"cat"}})
	s.cmd.Stdin = strings.NewReader(text)
	equal(t, "output", s.launch().wantExit(0).stdout(), text)
}
