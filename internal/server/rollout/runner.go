package rollout

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// A runner starts the runs of one instance, one after another.
type runner struct {
	*instance.Instance
	server   *Rollout
	sessions sessionEnder
	orders   chan *order
	// recovering says that it is clearing up after a crash, and will then take an order.
	recovering atomic.Bool
}

// An order asks for the app to be stopped and started again.
type order struct {
	timeout     *time.Duration
	keepDrained bool
	backoff     time.Duration
	// release, unless nil, replaces the instance's.
	release *app.Release
	// stopped gets the outcome of the first half, if anyone wants it.
	stopped chan<- outcome
	*start
}

type outcome struct {
	report drain.Report
	err    error
}

// A start tells whoever asked for a run how that is going.
type start struct {
	ready chan struct{}
	// failed ends with the first thing that goes wrong, before or after ready.
	failed context.Context
	fail   context.CancelCauseFunc
}

func newStart() *start {
	s := &start{ready: make(chan struct{})}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	return s
}

func (r *Rollout) newRunner(in *instance.Instance) *runner {
	made := &runner{Instance: in, server: r, orders: make(chan *order)}
	r.runners[in.Settings.Slot].Store(made)
	return made
}

func (r *runner) isLive() bool { return r.server.Apps.Live() == r.Instance }

// run returns once the instance is stopping and its tree is empty.
func (r *runner) run(store *locks.Store, next *order) error {
	ctx := r.server.lifetime
	for r.sessions = store.In(r.Scope); next != nil; {
		if !r.App.Stopping() {
			r.Work.Casualties.Reset()
			r.Java.Reset()
		}
		run, err := r.App.Fill(ctx)
		switch decided := r.server.undecided(); {
		case run != nil:
			next = r.backOff(r.supervise(ctx, run, next.start))
		case err != nil && decided != nil: // the deploy may go back
			if next.fail(err); r.App.Stopping() {
				return nil
			}
			if next = r.awaitOrder(wait.Until(ctx, decided, nil)); next == nil && !r.App.Stopping() {
				return err
			}
		case err != nil:
			return err
		default:
			r.stopIfLive()
			return nil
		}
	}
	return nil
}

// stopIfLive is for an instance that will start no more. Whoever decided that has said why.
func (r *runner) stopIfLive() {
	if r.isLive() {
		r.server.Serving.Stop("", nil)
	}
}

// supervise returns once the tree is empty or ctx has ended, with the restart
// that it made way for. Without one, the instance is stopping.
func (r *runner) supervise(ctx context.Context, run *app.Run, start *start) *order {
	exited, watched := make(chan *order, 1), make(chan struct{})
	go func() {
		defer close(watched)
		exited <- r.watch(ctx, run, start)
	}()
	var next *order
	select {
	case next = <-r.orders:
	case next = <-exited:
	}
	if next != nil && r.replace(ctx, run, next, watched) {
		return next
	}
	r.recovering.Store(false)
	r.stopIfLive() // now, and not once the tree is empty
	<-watched
	r.releaseEarly(ctx, run)
	return nil
}

// releaseEarly lets others have the run's locks without waiting for hooks that may be
// slow. Should it fail, whoever stops or replaces the run tries again and reports it.
func (r *runner) releaseEarly(ctx context.Context, run *app.Run) {
	if wait.For(ctx, run.Empty()) {
		_ = r.sessions.EndSessions(ctx)
	}
}

// backOff pauses after a crash, unless an order comes.
func (r *runner) backOff(next *order) *order {
	defer r.recovering.Store(false)
	if next == nil || next.backoff == 0 {
		return next
	}
	server := r.server
	state, _ := server.Serving.Handle(serving.BackingOff{Until: time.Now().Add(next.backoff)})
	defer server.Serving.Handle(serving.BackingOff{})
	server.Progress.Set(progress.Backoff, state.Crashes, fmt.Sprintf("waiting %s to start the app again, after exit code %d and %s in a row",
		next.backoff, state.LastExitCode, drain.Summarize([]drain.Work{{Kind: "failure", Count: state.Crashes}})))
	defer server.Progress.Clear(progress.Backoff)
	if asked := r.awaitOrder(context.WithTimeout(server.lifetime, next.backoff)); asked != nil {
		return asked
	}
	return next
}

// awaitOrder is for when there is no run. It returns nil if ctx ends or a stop begins first.
func (r *runner) awaitOrder(ctx context.Context, cancel context.CancelFunc) *order {
	defer cancel()
	ctx, cancel = r.App.UntilEnding(ctx)
	defer cancel()
	select {
	case next := <-r.orders:
		if _, err := r.recycle(next); err == nil {
			r.App.Clear()
			return next
		}
	case <-ctx.Done():
	}
	return nil
}
