package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
)

func (d *deployment) changesVersion() bool {
	return d.Shared.Member() != nil && (d.next.Version != d.last.Version || !slices.Equal(d.next.Accepts, d.last.Accepts))
}

// announceVersion has the cluster admit the new release by the rules for a member that
// joins. Beside the old app, those hold for the two as well.
func (d *deployment) announceVersion(beside bool) error {
	if !d.changesVersion() {
		return nil
	}
	last, next := d.last, d.next
	if beside && last.Version != next.Version && !slices.Contains(next.Accepts, last.Version) && !slices.Contains(last.Accepts, next.Version) {
		return setback{fmt.Errorf("the old app has the app version %q, and the new one has %q; to run them side by side, name the old in --accept-version", last.Version, next.Version)}
	}
	err := d.setVersion(next)
	if err == nil {
		return nil
	} else if wire.AsError(err).Code != wire.Conflict {
		d.restoreVersion() // the change may yet be applied
	}
	return setback{err}
}

func (d *deployment) restoreVersion() {
	if d.isLive || !d.changesVersion() {
		return
	}
	if err := d.setVersion(d.last); err != nil && d.untilStop.Err() == nil {
		d.Log.Warn("the cluster may still list this member with the new app version", "error", err)
	}
}

func (d *deployment) setVersion(release app.Release) error {
	ctx, cancel := context.WithTimeout(d.untilStop, d.Settings.Cluster.Lease)
	defer cancel()
	return d.Shared.Member().SetAppVersion(ctx, release.Version, release.Accepts)
}
