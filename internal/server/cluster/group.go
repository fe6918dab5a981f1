package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
)

const resumeRetry = 50 * time.Millisecond

// AwaitColdStart keeps a cold backup's app from starting until it is the live
// member of its group. It returns false if a stop comes first.
func (m *Member) AwaitColdStart() bool {
	if m.profile.Group == "" || m.config.Settings.StandbyWarm {
		return true
	}
	defer m.config.Serving.StandBy()()
	return m.becomeLive()
}

func (m *Member) becomeLive() bool {
	c := m.config
	c.Progress.Set(progress.Standby, 1, "waiting as a backup for the live member of group "+m.profile.Group+" to go")
	defer c.Progress.Clear(progress.Standby)
	if m.AwaitLive(c.Serving.UntilStop()) != nil {
		return false
	}
	c.Serving.Handle(serving.BecameLive{})
	c.Log.Info("this server is now the live one", "group", m.profile.Group)
	return true
}

// resumeWhenLive wakes a warm backup's app.
func (m *Member) resumeWhenLive(context.Context) {
	c := m.config
	ctx := c.Serving.UntilStop()
	// One whose app is still starting must not beat a backup that is ready.
	if !c.Settings.StandbyWarm || !wait.For(ctx, c.Serving.WasReady()) || !m.becomeLive() || c.Settings.StartSuspended {
		return
	}
	for {
		// Its progress is in the log. A restart that began as a backup's ends suspended.
		if _, err := c.Apps.Live().Life.Resume(ctx, nil); !errors.Is(err, drain.ErrRestarting) || !wait.Sleep(ctx, resumeRetry) {
			return
		}
	}
}

// YieldToBackup lets a backup take over without waiting for the rest of the stop.
// Should it fail, the leave or the lease does the same.
func (m *Member) YieldToBackup(ctx context.Context) {
	if m.profile.Group != "" && !m.config.Serving.State().Backup {
		_ = m.StepDown(ctx)
	}
}
