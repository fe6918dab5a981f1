package node

import (
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/check"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

// reload tells the parts that keep a copy of a setting. The others read it when they need it.
func (n *node) reload() (config.Changes, error) {
	state, err := n.shared.Get()
	if err != nil {
		return config.Changes{}, err
	}
	n.reloading.Lock()
	defer n.reloading.Unlock()
	if n.serving.Stopping() {
		return config.Changes{}, wire.Errorf(wire.Conflict, "the server is stopping, by the settings that it has")
	}
	changes, err := n.Settings.Reload()
	if err != nil {
		n.Log.Warn("the settings were not reloaded", "error", err)
		return changes, wire.Errorf(wire.Invalid, "nothing was changed: %v", err)
	}
	s := n.Settings.Now()
	changes.Notes = append(changes.Notes, check.MissingCommands(s)...)
	n.LogLevel.Set(s.LogLevel)
	n.gates.SetLimits(s)
	state.Store.SetLimits(s.LockPools, s.MapLimit)
	if state.Member != nil {
		state.Member.SetSecret(s.Cluster.Secret)
	}
	for _, in := range n.instances {
		if in == nil {
			continue
		}
		if in.SetTimeouts(); slices.Contains(changes.Applied, "hooks") && !n.stackOf(in).ReplaceUserHooks(n.totals.Expect) && in == n.apps.Live() {
			changes.Notes = append(changes.Notes, "the new hooks take their place once the old ones have been resumed")
		}
	}
	n.serving.PublishStatus()
	n.Log.Info("the settings were reloaded", "applied", changes.Applied, "needs_restart", changes.NeedsRestart)
	return changes, nil
}
