package shared

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/cluster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

func newOpener(t *testing.T, s *config.Settings) *Opener {
	log := slog.New(slog.DiscardHandler)
	s.Cluster.Locking, s.Cluster.Lease, s.DataDir, s.CleanupTimeout = "local", 400*time.Millisecond, t.TempDir(), time.Minute
	in, err := instance.New(instance.Config{Config: app.Config{Settings: s, Log: log}, Gates: new(gates.Set), Observe: func(*instance.Instance, drain.Status) {}})
	if err != nil {
		t.Fatal(err)
	}
	in.Start(nil, nil)
	apps := instance.NewPair(in)
	controller := serving.New(serving.Config{Settings: s, Apps: apps, Gates: new(gates.Set), Notifier: systemd.NewNotifier(log), Log: log})
	t.Cleanup(func() { controller.Stop("", nil) })
	return NewOpener(Config{Events: new(api.Events), Config: cluster.Config{
		Settings: s, Apps: apps, Serving: controller, Progress: progress.New(log, func(string) {}), Log: log,
		OnClose: func(closer func() error) { t.Cleanup(func() { _ = closer() }) },
	}})
}

func TestABackupSaysWhyItsStateIsNotOpenAndAStopEndsItsWait(t *testing.T) {
	file := filepath.Join(t.TempDir(), "standby")
	live, backup := newOpener(t, &config.Settings{Name: "a", StandbyFile: file}), newOpener(t, &config.Settings{Name: "b", StandbyFile: file})
	if err := live.Open(); err != nil {
		t.Fatal(err)
	}
	if state, err := live.Get(); err != nil || state.Store == nil || live.Member() != nil || !live.config.Serving.State().Joined {
		t.Errorf("the live server: state = %v, error = %v", state, err)
	}
	go func() {
		for backup.config.Progress.Current() == nil && wait.Sleep(t.Context(), time.Millisecond) {
		}
		if _, err := backup.Get(); wire.AsError(err).Code != wire.Unavailable || !strings.Contains(err.Error(), "waiting for") {
			t.Errorf("the backup: error = %v", err)
		}
		backup.config.Serving.Stop("", nil)
	}()
	if state, err := backup.Finish(nil); state != nil || err != nil || !wait.Closed(backup.Done()) {
		t.Errorf("after the stop: state = %v, error = %v", state, err)
	}
}
