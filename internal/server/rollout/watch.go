package rollout

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/hooks"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
)

// watch follows one run until it has exited or outlasted a kill, and returns the
// restart that this calls for, or nil.
func (r *runner) watch(ctx context.Context, run *app.Run, start *start) *order {
	server := r.server
	r.Log.Info("app started", "command", run.Program, "pid", run.PID(), "socket", r.App.Socket)
	server.View.Totals.CountStart()
	r.SetIllness(nil) // that of the last run
	r.Life.AppStarted()
	alive, cancel := run.WhileAlive(ctx)
	defer cancel()
	var monitor sync.WaitGroup
	defer monitor.Wait()
	ready, readyAt := run.AwaitReady(alive, r.agentCheck(run, start)) == nil, time.Now()
	if ready {
		r.Gates.SetReady(true)
		r.Life.AppReady()
		server.Notifier.Ready()
		close(start.ready)
		monitor.Go(func() { r.monitor(alive, run, start) })
	}
	// The kernel does not announce other accounts' processes, so only a server
	// with a lease, which is never idle, keeps looking for them.
	for looking := alive.Err() == nil; looking; looking = server.Serving.State().Joined && wait.Sleep(alive, r.Settings.Cluster.Lease) {
		run.WarnOfOtherAccounts()
	}
	<-alive.Done()

	r.Work.Casualties.AppExited()
	if run.Overdue() {
		server.Serving.Fence(serving.ErrNotRenewed)
		r.Life.Fence()
	}
	exit, when := serving.AppExited{Code: run.ExitCode()}, " before it was ready"
	if ready {
		exit.ReadyFor, when = time.Since(readyAt), ""
	}
	if !r.App.ExitIsExpected() {
		r.leaveToDeploy(ctx, run, func() {
			why := fmt.Errorf("the app exited with code %d%s", exit.Code, when)
			monitor.Wait() // or a late check could have the last word
			r.setIllness(why)
			start.fail(why)
		})
	} else if w := r.Life.Status().WaitingFor; !r.isLive() && (w == nil || w.Hook != hooks.Sessions) {
		r.Gates.ForgetStickyUsers() // that hook does it too, and reports them, but may be far off
	}
	next := r.afterExit(exit)
	r.Gates.SetReady(false)
	r.Life.AppExited()
	return next
}

// agentCheck is nil without the agent.
func (r *runner) agentCheck(run *app.Run, start *start) func(context.Context) error {
	if r.Java == nil {
		return nil
	}
	return func(ctx context.Context) error {
		err := r.Java.Started(ctx, run.PID())
		if errors.Is(err, jvm.ErrDeployment) {
			start.fail(err)
		}
		return err
	}
}

// leaveToDeploy tells of an exit. Until a deploy has decided, the exit neither stops the
// server nor restarts the app: the deploy may have another app to take its place.
func (r *runner) leaveToDeploy(ctx context.Context, run *app.Run, tell func()) {
	decided := r.server.undecided()
	if decided == nil {
		tell()
		return
	}
	r.queueUnlessDrained()
	r.Gates.SetReady(false)
	r.Gates.ForgetStickyUsers()
	r.Life.AppExited()
	tell()
	ctx, cancel := wait.Until(ctx, decided, nil)
	defer cancel()
	ctx, cancel = r.App.UntilEnding(ctx)
	defer cancel()
	r.releaseEarly(ctx, run)
	<-ctx.Done()
}

func (r *runner) afterExit(exit serving.AppExited) *order {
	if r.App.ExitIsExpected() {
		return nil
	}
	backoff, restart := r.server.Serving.AppExited(exit)
	if !restart {
		return nil
	}
	r.recovering.Store(true)
	r.queueUnlessDrained()
	return &order{keepDrained: true, backoff: backoff, start: newStart()}
}

func (r *runner) queueUnlessDrained() {
	if !r.Life.Drained() && r.isLive() {
		r.Gates.QueueFor(-1)
	}
}
