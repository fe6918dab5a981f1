package serving

import (
	"cmp"
	"fmt"
	"time"
)

// Stopping tells whether a stop or fencing has begun.
func (c *Controller) Stopping() bool { return c.config.Apps.Stopping() }

// Stop begins a stop, and logs why unless one has begun. A nil timeout is the
// configured one.
func (c *Controller) Stop(why string, timeout *time.Duration) {
	if c.config.Apps.BeginStop() {
		c.config.Log.Info("stopping", "reason", why)
	}
	c.beginStop()
	c.PublishStatus()
	c.announceStop()
	c.config.Apps.Live().Life.Stop(timeout)
	for _, other := range c.config.Apps.Others() {
		other.Retire(*cmp.Or(timeout, &c.config.Settings.Now().Timeout))
	}
}

// Fail stops the server for an error of the supervisor's own.
func (c *Controller) Fail(err error) {
	c.config.Log.Error(err.Error())
	c.Handle(Failed{err})
	c.Stop("an error", nil)
}

// stopFenced stops the app with no drain: its locks are about to go to others.
func (c *Controller) stopFenced(why error) {
	c.inCluster(Cluster.Resign)
	// The app's streams get a head start, so that it hears lock_lost first.
	time.Sleep(min(c.rules.Lease/100, 50*time.Millisecond))
	c.beginStop()
	for _, in := range c.config.Apps.All() {
		if run := in.App.Current(); run != nil {
			run.StopAll()
		}
	}
	c.config.Log.Error("fenced: " + why.Error())
	c.announceStop()
	for _, in := range c.config.Apps.All() {
		in.Life.Fence()
	}
}

func (c *Controller) announceStop() {
	c.config.Notifier.Stopping()
	c.config.Gates.QueueAsBackup(false)
	c.config.Gates.StopQueueing()
}

// AppExited decides what follows an exit that nobody asked for. Without a
// restart, the caller goes on to Stop.
func (c *Controller) AppExited(exit AppExited) (backoff time.Duration, restart bool) {
	state, actions := c.Handle(exit)
	why := "the app exited"
	switch actions[0] {
	case Restart:
		c.config.Log.Warn("restarting", "reason", why, "code", exit.Code, "after", state.Backoff)
		return state.Backoff, true
	case GiveUp:
		why = fmt.Sprintf("the app has failed %d times in a row", state.Crashes)
	}
	if c.config.Apps.BeginStop() {
		c.config.Log.Info("stopping", "reason", why, "code", exit.Code)
	}
	return 0, false
}
