package rollout

import (
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
)

// ofNewApp marks, in a report, the hooks that stopped a new app that had failed.
const ofNewApp = " (new app)"

// inPlace stops the old app before it starts the new one, and starts the old one
// again if that fails. The gates queue meanwhile.
func (d *deployment) inPlace(r *runner) error {
	start, err := d.restartAs(r, d.next, "a deploy", "")
	if start == nil {
		return err
	}
	if err == nil {
		err = d.verify(d.untilStop, start)
	}
	if err == nil {
		d.decide(true)
		d.awaitListedAsReady(d.untilStop)
		return lateFailure(start, nil)
	}
	if !isSetback(err) {
		return err
	}
	if _, again := d.restartAs(r, d.last.Pin(), "the new app has failed: "+err.Error(), ofNewApp); again != nil {
		r.App.SetRelease(d.last) // even if the order was not taken
		d.Gates.StopQueueing()
		return setback{fmt.Errorf("%w; and the old app did not come back: %w", err, again)}
	}
	d.awaitListedAsReady(d.untilStop)
	return setback{fmt.Errorf("%w; the old app was started again", err)}
}

// restartAs returns no start if the runner did not take the order.
func (d *deployment) restartAs(r *runner, release app.Release, reason, suffix string) (*start, error) {
	asked := &order{timeout: d.request.Asked(), keepDrained: true, release: &release, start: newStart()}
	unwound, err := r.give(asked, reason)
	if err != nil {
		return nil, err
	}
	d.add(unwound, suffix)
	return asked.start, d.awaitReady(d.untilStop, r, asked.start)
}
