package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
)

// portTimeout is for a connection on this host, which is made or refused at once.
const portTimeout = time.Second

// sideBySide starts the new app in the free slot, and stops whichever of the two is
// not the live one in the end.
func (d *deployment) sideBySide(old *runner) error {
	slot := 1 - old.Settings.Slot
	if err := d.checkPorts(old, slot); err != nil {
		return setback{err}
	}
	fresh, drained, start, err := d.startBeside(slot)
	if err != nil {
		return err
	}
	ctx, cancel := wait.Until(d.untilStop, drained, drain.ErrDraining)
	defer cancel()
	if err = d.awaitReady(ctx, fresh, start); err == nil && old.Life.Drained() {
		err = drain.ErrDraining
	}
	if err == nil {
		err = d.switchTo(fresh)
	}
	if err == nil {
		err = d.verifyBeside(ctx, old, start)
	} else if isSetback(err) {
		err = setback{fmt.Errorf("%w; the old app goes on", err)}
	}

	loser, suffix := old, ""
	if !fresh.isLive() {
		loser, suffix = fresh, ofNewApp
	}
	loser.Retire(d.request.Or(d.Settings.Now().Timeout))
	d.decide(fresh.isLive())
	if unfinished := d.awaitRetired(loser, suffix); err == nil {
		return lateFailure(start, unfinished)
	}
	return err
}

// checkPorts keeps a stranger's answer from passing for the new app's.
func (d *deployment) checkPorts(old *runner, slot int) error {
	ctx, cancel := context.WithTimeout(d.untilStop, portTimeout)
	defer cancel()
	for i, spec := range d.Settings.ForSlot(slot).Gates {
		if spec.Upstream != old.Settings.Gates[i].Upstream && app.Accepts(ctx, spec) == nil {
			return fmt.Errorf("another process listens at %s, where the new app should", spec.Upstream)
		}
	}
	return nil
}

func (d *deployment) startBeside(slot int) (_ *runner, drained <-chan struct{}, _ *start, _ error) {
	state, err := d.Shared.Get()
	if err != nil {
		return nil, nil, nil, err
	}
	in, err := d.NewInstance(slot, d.next)
	if err != nil {
		return nil, nil, nil, setback{err}
	}
	// As after a restart, it may use transactions at once, and the user's actions follow its readiness.
	_, _ = in.Life.Resume(unawaited(), nil)
	fresh, first := d.newRunner(in), &order{start: newStart()}
	if drained, err = d.Apps.Add(in); err != nil {
		in.Retire(0)
		return nil, nil, nil, errors.Join(err, in.Close())
	}
	d.Log.Info("deploying", "slot", slot, "folder", d.next.Folder)
	go func() {
		if err := fresh.run(state.Store, first); err != nil {
			d.Serving.Fail(err)
		}
	}()
	return fresh, drained, first.start, nil
}

// unawaited has a drain or resume begun, and no more.
func unawaited() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (d *deployment) switchTo(r *runner) error {
	left := d.live()
	if err := d.Apps.Swap(); err != nil {
		return err
	}
	if left.Illness() != nil {
		left.Gates.ForgetStickyUsers()
	}
	d.Serving.Observe(r.Life.State())
	r.Log.Info("new work goes to this app")
	return nil
}

// verifyBeside keeps the old app drained meanwhile, and goes back to it if the new one fails.
func (d *deployment) verifyBeside(ctx context.Context, old *runner, start *start) error {
	if d.verifyTime() <= 0 {
		return nil
	}
	run := old.App.Current()
	old.Life.SetAnnounceDelay(0)
	_, _ = old.Life.Drain(unawaited(), d.request.Asked())
	err := d.verify(ctx, start)
	switch {
	case err == nil:
		return nil
	case run == nil || wait.Closed(run.Exited()):
		return setback{fmt.Errorf("%w; and the old app has exited too", err)}
	}
	old.Life.SetAnnounceDelay(d.Settings.Now().AnnounceDelay)
	resumed, overtaken := old.Life.Resume(ctx, nil)
	if overtaken == nil {
		d.live().Gates.ForgetStickyUsers() // even if it has recovered since
		overtaken = d.switchTo(old)
	}
	if overtaken != nil {
		return setback{fmt.Errorf("%w; and it could not go back to the old app: %w", err, overtaken)}
	}
	d.unwound.Hooks = append(d.unwound.Hooks, failedResumes(resumed)...)
	return setback{fmt.Errorf("%w; the old app has the work again", err)}
}

// awaitRetired waits for the app that is not the live one, and frees its slot once its locks have gone.
func (d *deployment) awaitRetired(r *runner, suffix string) error {
	<-r.Done()
	d.add(r.OwnReport(), suffix)
	d.View.Report(r.OwnReport()).Log(r.Log, "the app has gone")
	run := r.App.Current()
	if run == nil {
		return d.Apps.RemoveOther()
	}
	released := make(chan error, 1)
	go func() { // if need be, long after the deploy
		err := releaseWhen(d.Serving.UntilStop(), run.Empty(), r.sessions, r.Log)
		if err == nil {
			err = d.Apps.RemoveOther()
		}
		released <- err
	}()
	defer d.Progress.Clear(progress.Ready)
	if err := r.awaitRelease(run, released); err != nil && !d.Serving.Stopping() {
		return setback{err}
	}
	return context.Cause(d.untilStop)
}
