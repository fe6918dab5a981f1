// Package rollout starts the app, and starts it again: after a crash, on request,
// and on each server of a cluster in turn.
package rollout

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/work"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

// Config is what a Rollout acts on.
type Config struct {
	Settings *config.Settings
	Life     *drain.Lifecycle
	Serving  *serving.Controller
	App      *app.Slot
	Gates    *gates.Set
	Work     *work.Ledgers
	Shared   *shared.Opener
	View     *report.View
	Progress *progress.Board
	Notifier *systemd.Notifier
	Log      *slog.Logger
}

// A Rollout owns the succession of one server's apps.
type Rollout struct {
	Config
	orders   chan *order
	lastExit atomic.Int64 // -1 if no app has exited by itself since the last order
	rolling  atomic.Bool
}

// An order asks for the app to be stopped and started again.
type order struct {
	timeout     *time.Duration
	keepDrained bool
	backoff     time.Duration
	// stopped gets the outcome of the first half, if anyone wants it.
	stopped chan<- outcome
}

type outcome struct {
	report drain.Report
	err    error
}

// New starts nothing yet.
func New(c Config) *Rollout { return &Rollout{Config: c, orders: make(chan *order)} }

// Run takes a server whose shared state is open from its join to the end of its last app.
func (r *Rollout) Run(ctx context.Context, state *shared.State) error {
	if member := state.Member; member != nil {
		if !member.AwaitJoin(ctx) || !member.AwaitColdStart() {
			return nil
		}
		defer member.YieldToBackup(ctx)
	}
	if r.Settings.Locator {
		r.Life.AppReady()
		r.Notifier.Ready()
		return nil
	}
	for {
		if !r.Serving.Stopping() {
			r.Work.Casualties.Reset()
			r.View.Java.Reset()
		}
		run, err := r.App.Fill(ctx)
		if run == nil {
			if err == nil {
				r.Serving.Stop("", nil) // whoever decided on it has said why
			}
			return err
		}
		if next := r.supervise(ctx, run, state.Store); next == nil || !wait.Sleep(ctx, next.backoff) {
			return nil
		}
	}
}

// supervise returns once the tree is empty or ctx has ended, with the restart
// that it made way for. Without one, a stop has begun.
func (r *Rollout) supervise(ctx context.Context, run *app.Run, sessions sessionEnder) *order {
	exited, watched := make(chan *order, 1), make(chan struct{})
	go func() {
		defer close(watched)
		exited <- r.watch(ctx, run)
	}()
	var next *order
	select {
	case next = <-r.orders:
		r.lastExit.Store(-1)
		r.Log.Info("restarting", "reason", "asked through the API")
	case next = <-exited:
	}
	if next != nil && r.replace(ctx, run, next, watched, sessions) {
		return next
	}
	r.Serving.Stop("", nil) // now, and not once the tree is empty
	<-watched
	if wait.For(ctx, run.Empty()) {
		// Others get its locks now, without waiting for hooks that may be slow.
		// Should this fail, the locks hook tries again and reports it.
		_ = sessions.EndSessions(ctx)
	}
	return nil
}

// watch follows one run until it has exited or outlasted a kill, and returns the
// restart that this calls for, or nil.
func (r *Rollout) watch(ctx context.Context, run *app.Run) *order {
	r.Log.Info("app started", "command", r.App.Command[0], "pid", run.PID(), "socket", r.App.Socket)
	r.View.Totals.CountStart()
	r.Life.AppStarted()
	alive, cancel := run.WhileAlive(ctx)
	defer cancel()
	ready, readyAt := run.AwaitReady(alive) == nil, time.Now()
	if ready {
		r.Gates.SetAppReady(true)
		r.Life.AppReady()
		r.Notifier.Ready()
	}
	// The kernel does not announce other accounts' processes, so only a server
	// with a lease, which is never idle, keeps looking for them.
	for looking := alive.Err() == nil; looking; looking = r.Serving.State().Joined && wait.Sleep(alive, r.Settings.Cluster.Lease) {
		run.WarnOfOtherAccounts()
	}
	<-alive.Done()

	r.Work.Casualties.AppExited()
	if run.Overdue() {
		r.Serving.Fence(serving.ErrNotRenewed)
		r.Life.Fence()
	}
	exit := serving.AppExited{Code: run.ExitCode()}
	if ready {
		exit.ReadyFor = time.Since(readyAt)
	}
	next := r.afterExit(exit)
	r.Gates.SetAppReady(false)
	r.Life.AppExited()
	return next
}

func (r *Rollout) afterExit(exit serving.AppExited) *order {
	if r.App.ExitIsExpected() {
		return nil
	}
	r.lastExit.Store(int64(exit.Code))
	backoff, restart := r.Serving.AppExited(exit)
	if !restart {
		return nil
	}
	if !r.Life.Drained() {
		r.Gates.QueueFor(-1)
	}
	return &order{keepDrained: true, backoff: backoff}
}
