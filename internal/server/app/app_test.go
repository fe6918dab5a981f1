package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

func newSlot(t *testing.T, s config.Settings, script string) *Slot {
	reaper, err := supervise.NewReaper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reaper.Close)
	s.StopSignal = syscall.SIGTERM
	log := slog.New(slog.DiscardHandler)
	launcher, err := NewLauncher(Config{Settings: &s, Reaper: reaper, Progress: progress.New(log, func(string) {}), Log: log})
	if err != nil {
		t.Fatal(err)
	}
	return &Slot{Launcher: launcher, release: Release{Command: []string{"sh", "-c", script}}}
}

func fill(t *testing.T, slot *Slot) *Run {
	t.Helper()
	run, err := slot.Fill(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { run.Kill(); <-run.Empty() })
	if err := run.AwaitReady(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestTwoRunsLiveSideBySide(t *testing.T) {
	first := newSlot(t, config.Settings{}, "exec sleep 600")
	second := &Slot{Launcher: first.Launcher, release: first.release}
	old, fresh := fill(t, first), fill(t, second)
	if !old.Has(old.PID()) || old.Has(fresh.PID()) || old.Has(os.Getpid()) {
		t.Error("a run does not know its own processes")
	}
	if err := old.Shutdown(t.Context(), t.Context(), new(drain.Step)); err != nil || old.ExitCode() != 143 {
		t.Errorf("the old run: error = %v, code = %d", err, old.ExitCode())
	}
	out, err := second.Exec(t.Context(), []string{"sh", "-c", "kill -0 $FWDSUPERVISOR_APP_PID && echo $FWDSUPERVISOR_APP_PID $FWDSUPERVISOR_TIME_LEFT"}, 2900*time.Millisecond)
	if want := fmt.Sprintln(fresh.PID(), 2); err != nil || string(out) != want {
		t.Errorf("the new run's hook printed %q, want %q; error = %v", out, want, err)
	}
}

func TestAnAppThatIgnoresItsSignalIsKilledAfterTheOvertime(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	run := fill(t, newSlot(t, config.Settings{Ready: config.Ready{Exec: []string{"test", "-e", ready}}}, "trap '' TERM; : >"+ready+"; exec sleep 600"))
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if err := run.Shutdown(over, over, new(drain.Step)); !errors.Is(err, drain.ErrKilled) || run.ExitCode() != 137 {
		t.Errorf("error = %v, code = %d", err, run.ExitCode())
	}
}

func TestADeadlineThatWasSetBeforeTheStartKillsTheRun(t *testing.T) {
	slot := newSlot(t, config.Settings{}, "exec sleep 600")
	slot.SetDeadline(time.Now().Add(200 * time.Millisecond))
	run := fill(t, slot)
	if <-run.Empty(); !run.Overdue() {
		t.Error("it ended, but not by its deadline")
	}
}

func TestAStopOvertakesAStart(t *testing.T) {
	slot := newSlot(t, config.Settings{}, "true")
	first, second := slot.BeginStop(), slot.BeginStop()
	if run, err := slot.Fill(t.Context()); !first || second || run != nil || err != nil || !slot.StopDecidesExit() {
		t.Errorf("first = %v, second = %v, run = %v, error = %v", first, second, run, err)
	}
}

func TestAnAppThatExitsBeforeTheStopDecidesTheExitCodeUnlessItIsBeingReplaced(t *testing.T) {
	first := newSlot(t, config.Settings{}, "exit 3")
	for _, replacing := range []bool{false, true} {
		slot := &Slot{Launcher: first.Launcher, release: first.release}
		if <-fill(t, slot).Exited(); replacing {
			slot.BeginReplace()
		}
		expected := slot.ExitIsExpected()
		if slot.BeginStop(); slot.StopDecidesExit() != replacing || expected != replacing {
			t.Errorf("replacing = %v: expected = %v, the stop decides = %v", replacing, expected, slot.StopDecidesExit())
		}
	}
}

func TestAReleaseThatIsGoneBackToKeepsItsFilesWhereverTheLinksLeadNow(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	link := filepath.Join(dir, "current")
	releaseAt := func(name string) Release {
		_ = os.Remove(link)
		if err := errors.Join(os.MkdirAll(filepath.Join(dir, name), 0o755), os.Symlink(name, link)); err != nil {
			t.Fatal(err)
		}
		release, err := NewRelease([]string{"java", "-jar", link + "/shop.jar", "--url=http://db/shop"}, dir)
		if err != nil {
			t.Fatal(err)
		}
		return release
	}
	first, again := releaseAt("1"), releaseAt("1")
	if got := first.Pin().words(); !first.Is(again) || !slices.Equal(got, first.Command) {
		t.Errorf("while the link is the same, the command is %q", got)
	}
	second := releaseAt("2")
	if got := first.Pin().words(); first.Is(second) || !slices.Equal(got, []string{"java", "-jar", dir + "/1/shop.jar", "--url=http://db/shop"}) {
		t.Errorf("once it has moved, the command is %q", got)
	}
}
