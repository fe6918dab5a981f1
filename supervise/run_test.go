package supervise

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestConcurrentRunsKeepTheirOwnResults(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var runs sync.WaitGroup
	for n := 1; n <= 100; n++ {
		runs.Go(func() {
			out, err := reaper.Run(t.Context(), s.sh(fmt.Sprintf(`echo %d; echo why >&2; exit %[1]d`, n)))
			if string(out) != fmt.Sprintln(n) || fmt.Sprint(err) != fmt.Sprintf("sh exited with status %d: why", n) {
				t.Errorf("run %d gave %q, %v", n, out, err)
			}
		})
	}
	runs.Wait()
}

func TestRunBoundsOutput(t *testing.T) {
	t.Parallel()
	out, err := reaper.Run(t.Context(), newScene(t).sh(`cat; yes | head -c 3000000; yes | head -c 300000 >&2; echo last >&2; kill -9 $$`))
	message := fmt.Sprint(err)
	if len(out) != maxStdout || len(message) > 2*maxStderr || !strings.Contains(message, "signal 9") || !strings.HasSuffix(message, "last") {
		t.Errorf("got %d bytes and %q", len(out), message)
	}
}

func TestRunDoesNotWaitForAGrandchild(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	out, err := reaper.Run(t.Context(), s.sh(`$SELF worker left & echo done`))
	if string(out) != "done\n" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
	s.signal("left", syscall.SIGUSR2)
	s.gone("left")
}

func TestCancelledRunKillsItsGroup(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	result := make(chan error, 1)
	go func() {
		_, err := reaper.Run(ctx, s.sh(`$SELF worker grandchild; true`))
		result <- err
	}()
	s.pid("grandchild")
	cause := errors.New("out of time")
	cancel(cause)
	if err := <-result; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	s.gone("grandchild")
}

func TestHookDiesWithTheSupervisor(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	supervisor := s.supervisor("hook", `exec $SELF worker hook`, nil)
	s.pid("hook")
	reaper.signalGroup(supervisor, syscall.SIGKILL)
	s.gone("hook")
}

func TestRunningHooksChildrenDieWithTheSupervisor(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	supervisor := s.supervisor("hook", `$SELF worker child & $SELF setsid daemon; true`, nil)
	s.pid("child")
	s.pid("daemon")
	defer s.signal("daemon", syscall.SIGKILL)
	reaper.signalGroup(supervisor, syscall.SIGKILL)
	defer func() { _ = syscall.Kill(s.pid("child"), syscall.SIGKILL) }()
	s.gone("child")
	s.terms("daemon", 0)
}

func TestWhatAFinishedHookLeftOutlivesTheSupervisor(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.exits(s.supervisor("hook", `$SELF worker left >/dev/null 2>&1 &`, nil), 0)
	s.terms("left", 0)
	s.signal("left", syscall.SIGKILL)
}
