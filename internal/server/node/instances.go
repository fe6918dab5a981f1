package node

import (
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/hooks"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
)

func (n *node) firstRelease() (release app.Release, err error) {
	s := n.Settings
	if s.Locator {
		return release, nil
	}
	if release, err = app.NewRelease(n.Command, s.AppDir); err != nil {
		return release, err
	}
	release.Version, release.Accepts = s.Cluster.AppVersion, s.Cluster.Accepts
	return release, release.Check(s.Expand)
}

func (n *node) newInstance(s *config.Settings, release app.Release, suspended bool) (*instance.Instance, error) {
	return instance.New(instance.Config{
		Config:  app.Config{Settings: s, Socket: n.socket.Addr().String(), Activated: n.binder.Inherited, Reaper: n.reaper, Progress: n.progress, Log: n.Log},
		Release: release, Gates: n.gates, Suspended: suspended, Tally: n.totals.Add, Observe: n.observe,
	})
}

// secondInstance is rollout.Config.NewInstance.
func (n *node) secondInstance(slot int, release app.Release) (*instance.Instance, error) {
	state, err := n.shared.Get()
	if err != nil {
		return nil, err
	}
	n.reloading.Lock()
	defer n.reloading.Unlock()
	in, err := n.newInstance(n.Settings.ForSlot(slot), release, true)
	if err != nil {
		return nil, err
	}
	n.start(in, n.stackOf(in).FromAppUp())
	return in, n.pushServerHooks(in, state)
}

func (n *node) stackOf(in *instance.Instance) *hooks.Stack {
	return &hooks.Stack{Config: hooks.Config{Instance: in, Apps: n.apps, Shared: n.shared}}
}

func (n *node) pushServerHooks(in *instance.Instance, state *shared.State) error {
	return n.apps.PushServerHooks(in, n.stackOf(in).BelowApp(state))
}

func (n *node) start(in *instance.Instance, stack []drain.Hook) {
	n.instances[in.Settings.Slot] = in
	in.Start(stack, n.serving.Started())
	go func() {
		<-in.Done()
		wait.Wake(n.ended)
	}()
}

// observe passes a life cycle's news on: to its own app, and as the server's if it is the live one.
func (n *node) observe(in *instance.Instance, status drain.Status) {
	live := n.apps.Live() == in
	hears := func(caller any) bool { return caller == in || caller == nil && live }
	if w := status.WaitingFor; w != nil {
		n.events.PublishTo(hears, "progress", status)
		if live {
			n.notifier.Status(string(status.State) + ": " + w.Text)
		}
		return
	}
	if live {
		n.serving.Observe(status.State)
		n.notifier.Status(string(status.State))
	}
	in.Java.Refresh()
	n.events.PublishTo(hears, "state", status)
}
