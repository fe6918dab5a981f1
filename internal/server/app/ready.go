package app

import (
	"context"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
)

const (
	readyFirstPause   = 5 * time.Millisecond
	readyLongestPause = 200 * time.Millisecond
	readyProbeTimeout = 10 * time.Second
	readyLogInterval  = 10 * time.Second
)

// AwaitReady returns once the run can take work. Nothing polls after that.
func (r *Run) AwaitReady(ctx context.Context) error {
	l := r.launcher
	defer l.Progress.Clear(progress.Ready)
	if l.notify != nil {
		l.Progress.WaitFor(progress.Ready, "the app to send READY=1")
		return l.notify.WaitReady(ctx)
	}
	pauses := wait.Backoff(readyFirstPause, readyLongestPause)
	pauses.Multiplier = 1.5 // a pause can delay readiness by its whole length
	for logged := time.Now(); ; {
		err := r.probe(ctx)
		if err == nil {
			return context.Cause(ctx)
		}
		text := fmt.Sprintf("waiting for the app to be ready: %v", err)
		if l.Progress.Set(progress.Ready, 1, text); time.Since(logged) >= readyLogInterval {
			logged = time.Now()
			l.Log.Info("waiting for the app to be ready", "error", err)
			l.Progress.Notify(text)
		}
		if !wait.Sleep(ctx, pauses.NextBackOff()) {
			return context.Cause(ctx)
		}
	}
}

func (r *Run) probe(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, readyProbeTimeout)
	defer cancel()
	switch s := r.launcher.Settings; {
	case s.Ready.HTTP != nil:
		_, err = s.Ready.HTTP.Do(ctx, nil)
	case s.Ready.Exec != nil:
		_, err = r.launcher.exec(ctx, r, s.Ready.Exec, readyProbeTimeout)
	case s.Ready.TCP != "":
		err = probe.TCP(ctx, s.Ready.TCP)
	default:
		for _, spec := range s.Gates {
			if err = probe.TCP(ctx, spec.Upstream); err != nil {
				break
			}
		}
	}
	return err
}
