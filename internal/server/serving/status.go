package serving

import (
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

var conditions = map[drain.State]string{
	drain.Starting: "starting", drain.PreSuspend: "draining", drain.Suspending: "draining", drain.Suspended: "drained", drain.Stopping: "restarting",
}

// SetDrainReason is shown until the server next runs.
func (c *Controller) SetDrainReason(reason string) {
	c.drainReason.Store(&reason)
	c.PublishStatus()
}

// DrainReason is empty if none was given.
func (c *Controller) DrainReason() string {
	if reason := c.drainReason.Load(); reason != nil {
		return *reason
	}
	return ""
}

// Describe says what this server is doing, as other members see it.
func (c *Controller) Describe() (roster.Status, roster.Detail) {
	live := c.config.Apps.Live()
	state, detail := live.Life.State(), roster.Detail{Secrets: c.config.Settings.Now().Cluster.Secret.Fingerprints()}
	switch illness := live.Illness(); {
	case c.Stopping():
		return roster.Stopping, detail
	case state == drain.Standby:
		return roster.Standby, detail
	case state == drain.Running && illness == nil:
		return roster.Ready, detail
	case state == drain.Running:
		detail.Condition, detail.Reason = "unhealthy", fmt.Sprintf("%.200s", illness)
	default:
		detail.Condition, detail.Reason = conditions[state], c.DrainReason()
	}
	return roster.Unready, detail
}

// PublishStatus tells the other members what this one is doing.
func (c *Controller) PublishStatus() {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	c.inCluster(func(cluster Cluster) {
		status, detail := c.Describe()
		cluster.SetStatus(status)
		cluster.SetDetail(detail)
	})
}
