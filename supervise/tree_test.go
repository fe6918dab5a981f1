package supervise

import (
	"slices"
	"syscall"
	"testing"
)

func TestExitCode(t *testing.T) {
	t.Parallel()
	for script, code := range map[string]int{"exit 0": 0, "exit 3": 3, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
		s := newScene(t)
		s.ends(s.start(script, Options{}), code)
	}
}

func TestServerBehindAShellIsSignalledOnceAndAwaited(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`$SELF worker jvm; true`, Options{})
	s.pid("jvm")
	tree.Stop()
	s.see("jvm SIGTERM")
	s.await(tree.Exited(), "the shell to exit")

	tree.Stop()
	tree.StopAll()
	tree.Signal(syscall.SIGINT)
	s.see("jvm SIGINT")
	s.terms("jvm", 1)
	if got := tree.Processes(); len(got) != 1 || got[0].PID != s.pid("jvm") || isClosed(tree.Empty()) {
		t.Fatalf("the tree should hold just the server, has %v", got)
	}
	s.signal("jvm", syscall.SIGUSR2)
	s.ends(tree, 143)
	if got := tree.Processes(); got != nil {
		t.Fatalf("an empty tree lists %v", got)
	}
}

const masterAndWorker = `$SELF worker worker & exec $SELF worker master`

func TestMasterStopsItsOwnWorkersUntilStopAll(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(masterAndWorker, Options{})
	s.pid("worker")
	s.pid("master")
	tree.Stop()
	s.see("master SIGTERM")
	s.terms("worker", 0)
	tree.StopAll()
	s.see("worker SIGTERM")
	s.terms("master", 1)
}

func TestStopTreeSignalsAllAtOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(masterAndWorker, Options{StopTree: true})
	s.pid("worker")
	s.pid("master")
	tree.Stop()
	s.see("master SIGTERM")
	s.see("worker SIGTERM")
	s.signal("master", syscall.SIGUSR2)
	s.await(tree.Exited(), "the master to exit")
	s.terms("worker", 1)
}

// The guard gets no SIGCHLD here: the dying shell is the master's child.
func TestOrphanMadeDuringAStopIsFound(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`sh -c 'echo shell pid $$ >>$LOG; $SELF worker worker; true' & exec $SELF worker master`, Options{})
	s.pid("worker")
	s.pid("master")
	tree.Stop()
	s.see("master SIGTERM")
	s.terms("worker", 0)
	s.signal("shell", syscall.SIGKILL)
	s.see("worker SIGTERM")
	s.terms("master", 1)
}

func TestHelperIsStoppedWhenTheChildExitsByItself(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`$SELF setsid helper & until grep -q pid $LOG; do sleep 0.01; done; exit 3`, Options{})
	s.see("helper SIGTERM")
	s.terms("helper", 1)
	s.signal("helper", syscall.SIGUSR2)
	s.ends(tree, 3)
}

func TestForkingDaemonOutlivesItsLauncher(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`$SELF setsid daemon &`, Options{Forking: true})
	s.pid("daemon")
	s.until("the launcher to exit", func() bool { return !exists(tree.PID()) })
	tree.Signal(syscall.SIGINT)
	s.see("daemon SIGINT")
	s.terms("daemon", 0)

	tree.Stop()
	s.see("daemon SIGTERM")
	if isClosed(tree.Exited()) {
		t.Fatal("the app counts as over while its daemon lives")
	}
	tree.Signal(syscall.SIGUSR2)
	s.ends(tree, 7)
}

func TestFailedLauncherStopsWhatItStarted(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.ends(s.start(`sleep 600 & exit 2`, Options{Forking: true}), 2)
}

func TestStoppedProcessIsContinuedToTakeTheStopSignal(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`kill -STOP $$; exec sleep 600`, Options{StopSignal: syscall.SIGUSR1})
	s.until("the app to stop itself", func() bool { return must(readProc(tree.PID())).stopped })
	tree.Stop()
	s.ends(tree, 128+int(syscall.SIGUSR1))
}

func TestKillOutrunsForks(t *testing.T) {
	t.Parallel()
	// Both are bounded, so that a failure does not take the machine with it.
	for name, script := range map[string]string{
		"loop":  `i=0; while [ $((i+=1)) -lt 2000 ]; do sleep 60 & [ $i = 30 ] && echo busy >>$LOG; done; wait`,
		"relay": `hop() { [ $1 = 30 ] && echo busy >>$LOG; [ $1 = 900 ] && exec sleep 60; hop $(($1+1)) & }; hop 0; exec sleep 60`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			tree := s.start(script, Options{})
			s.see("busy")
			tree.Kill()
			s.ends(tree, 137)
			if exists(-tree.PID()) {
				t.Fatal("the app's process group still has members")
			}
		})
	}
}

func TestProcessesHaveTheirNames(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.start(`printf 'a) S 1 (b' >/proc/$$/comm; sleep 600; true`, Options{})
	s.until("both processes to be listed", func() bool {
		got := tree.Processes()
		return len(got) == 2 && got[1].Name == "sleep" && slices.Index(got, Process{tree.PID(), "a) S 1 (b"}) == 0
	})
}
