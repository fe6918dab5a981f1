package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const appWithDaemon = `($SELF setsid daemon &); $SELF worker server; true`

func TestTreeDiesWithTheSupervisor(t *testing.T) {
	t.Parallel()
	for _, stopGuard := range []bool{false, true} {
		s := newScene(t)
		supervisor := s.supervisor("plain", appWithDaemon, nil)
		s.pid("daemon")
		s.pid("server")
		guard := must(readProc(s.pid("child"))).parent
		if stopGuard {
			s.check(syscall.Kill(guard, syscall.SIGSTOP))
			s.until("the guard to stop", func() bool { return must(readProc(guard)).stopped })
		}
		reaper.signalGroup(supervisor, syscall.SIGKILL)
		s.gone("daemon")
		s.gone("server")
		s.until("the guard to exit", func() bool { return !exists(guard) })
	}
}

// Not parallel: the clean-up takes the strays of other tests for the app's.
func TestTreeDiesWithTheGuardButHooksDoNot(t *testing.T) {
	s := newScene(t)
	tree := s.start(appWithDaemon, Options{})
	hook := make(chan error)
	go func() {
		_, err := reaper.Run(context.Background(), s.sh(`exec $SELF worker hook`))
		hook <- err
	}()
	daemon, server, _ := s.pid("daemon"), s.pid("server"), s.pid("hook")

	s.check(syscall.Kill(tree.guard.pid, syscall.SIGKILL))
	s.ends(tree, 137)
	if exists(daemon) || exists(server) {
		t.Error("the tree was reported empty too soon")
	}
	s.signal("hook", syscall.SIGUSR2)
	if err := <-hook; !strings.Contains(fmt.Sprint(err), "status 7") {
		t.Errorf("the hook ended with %v", err)
	}
}

func TestGuardShrugsOffSignals(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`exec $SELF worker app`, Options{})
	if name := must(readProc(tree.guard.pid)).name; name != guardName {
		t.Errorf("the guard is called %q", name)
	}
	s.pid("app")
	for _, sig := range append(ForwardedSignals(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGABRT, syscall.SIGPIPE, syscall.SIGTSTP) {
		s.check(syscall.Kill(tree.guard.pid, sig.(syscall.Signal)))
	}
	s.terms("app", 0)
	tree.Signal(syscall.SIGUSR2)
	s.ends(tree, 7)
}

func TestAppStartsWithDefaultSignalHandling(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.exits(s.supervisor("nohup", `exec grep ^Sig /proc/self/status >>$LOG`, nil), 0)
	// Signals 32 and 33 are the C library's own, and its posix_spawn leaves them ignored.
	const internal = 3 << 31
	for _, set := range []string{"SigIgn:", "SigBlk:"} {
		if mask := must(strconv.ParseUint(s.see(set), 16, 64)); mask&^internal != 0 {
			t.Errorf("%s %x", set, mask)
		}
	}
}

func TestDeadlineKillsTheTreeOfAFrozenSupervisor(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	supervisor := s.supervisor("lease", `sleep 600 & exec sleep 600`, nil)
	s.until("the supervisor to freeze", func() bool { return must(readProc(supervisor.pid)).stopped })
	s.until("the tree to die", func() bool { return !exists(-s.pid("child")) })
	s.signal("supervisor", syscall.SIGCONT)
	s.exits(supervisor, 137)
	s.see("supervisor overdue true")
}

func TestLastDeadlineHolds(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]time.Time{"cleared": {}, "moved": time.Now().AddDate(1000, 0, 0)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			first := time.Now().Add(1500 * time.Millisecond)
			tree := s.start(`exec $SELF worker app`, Options{KillAt: first})
			tree.KillAt(next)
			if time.Until(first) < 500*time.Millisecond {
				t.Skip("the machine was too busy to replace the deadline in time")
			}
			s.until("the first deadline", func() bool { return time.Since(first) > scanInterval })
			s.terms("app", 0)

			tree.KillAt(time.Now().Add(-time.Hour))
			s.ends(tree, 137)
			if !tree.Overdue() {
				t.Error("the kill was not put down to the deadline")
			}
		})
	}
}

func TestStoppedGuardStillObeys(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`exec sleep 600`, Options{})
	s.check(syscall.Kill(tree.guard.pid, syscall.SIGSTOP))
	for range 20000 {
		tree.KillAt(time.Now().Add(time.Hour))
	}
	tree.Kill()
	s.ends(tree, 137)
	if tree.Overdue() {
		t.Error("a requested kill was put down to the deadline")
	}
}

func TestAsPID1(t *testing.T) {
	t.Parallel()
	needRoot(t)
	if _, err := reaper.spawn("/bin/true", nil, inNamespace()); errors.Is(err, syscall.EPERM) {
		t.Skip("TestAsPID1 needs CAP_SYS_ADMIN")
	}
	s := newScene(t)
	supervisor := s.supervisor("init", `sh -c 'trap "sleep 0.1; echo saved >>$LOG; exit" TERM; echo up >>$LOG; sleep 600 & wait'; true`, inNamespace())
	s.see("up")
	if pid := s.pid("supervisor"); pid != 1 {
		t.Fatalf("the supervisor has pid %d", pid)
	}
	reaper.signalGroup(supervisor, syscall.SIGTERM)
	s.exits(supervisor, 143)
	s.see("saved")

	s.exits(s.supervisor("plain", `true`, inNamespace()), 125)
	if got := s.see("supervisor error"); !strings.Contains(got, "another PID namespace") {
		t.Errorf("with the host's /proc: %s", got)
	}
}

func inNamespace() *syscall.ProcAttr {
	return &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}}
}

func BenchmarkStartToEmpty(b *testing.B) {
	for b.Loop() {
		<-must(reaper.Start(Command{Args: []string{"true"}}, Options{})).Empty()
	}
}

func BenchmarkIdleGuard(b *testing.B) {
	s := newScene(b)
	tree := s.start(`exec sleep 600`, Options{})
	var kib float64
	for b.Loop() {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", tree.guard.pid)))), "RssAnon:")
		must(fmt.Sscan(rest, &kib))
	}
	b.ReportMetric(kib, "anon-KiB")
	b.ReportMetric(0, "ns/op")
}
