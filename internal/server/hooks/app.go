package hooks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
)

const (
	// passedGrace lets a passed request get its reply: the commit that it carried
	// may be what has just ended the drain.
	passedGrace = time.Second
	// LeastStartWait lets a start that is merely slow end, even in a stop with no time.
	LeastStartWait = time.Second
)

// reportCasualties runs just before the app would get its stop signal.
func (s *Stack) reportCasualties(ctx context.Context, step *drain.Step) error {
	if run := s.App.Current(); run != nil {
		s.Work.Casualties.Report(ctx, step, run)
	}
	return nil
}

func (s *Stack) stopApp(ctx context.Context, step *drain.Step) error {
	overtime, cancel := wait.Extended(ctx, s.Settings.Now().KillAfter)
	defer cancel()
	run, err := s.awaitStart(ctx, step)
	if run == nil {
		return err
	}
	if !wait.Closed(run.Stuck()) {
		_ = within(passedGrace, s.Work.Passed.Wait)(ctx, step) // they count for nothing
	}
	endJava := s.Java.BeginStop(ctx, step)
	err = run.Shutdown(ctx, overtime, step)
	if unknown := endJava(); unknown != nil {
		return errors.Join(err, unknown)
	}
	return err
}

// awaitOtherApp is for a stop that meets a deploy. The other's stop has the same bounds.
func (s *Stack) awaitOtherApp(_ context.Context, step *drain.Step) (err error) {
	if !s.Apps.Stopping() || s.Apps.Live() != s.Instance {
		return nil
	}
	for _, other := range s.Apps.Others() {
		step.WaitForOne("the deploy's other app to stop")
		<-other.Done()
		report := other.OwnReport()
		step.Finished(report.Finished)
		step.Abandon(report.Abandoned...)
		for _, hook := range report.Hooks {
			if hook.Result != drain.OK {
				err = errors.Join(err, fmt.Errorf("hook %q of the deploy's other app: %s", hook.Name, hook.Error))
			}
		}
	}
	return err
}

// awaitStoppingServers is what a locator has in place of stopApp.
func (s *Stack) awaitStoppingServers(ctx context.Context, step *drain.Step) error {
	_, err := s.awaitStart(ctx, step)
	if member := s.Shared.Member(); err == nil && member != nil {
		member.AwaitStoppingServers(ctx, step)
	}
	return err
}

// awaitStart waits for the hooks below to be in place, and for an exec that is
// under way. Either can hang on a dead mount.
func (s *Stack) awaitStart(ctx context.Context, step *drain.Step) (*app.Run, error) {
	ctx, cancel := wait.Extended(ctx, max(s.Settings.Now().KillAfter, LeastStartWait))
	defer cancel()
	if !wait.Closed(s.Shared.Done()) {
		step.WaitForOne("the shared state to finish opening")
	}
	if !wait.For(ctx, s.Shared.Done()) {
		return nil, fmt.Errorf("%w while the shared state was being opened", context.Cause(ctx))
	}
	run, err := s.App.Started(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w while %s was being executed", err, s.App.Release().Command[0])
	}
	return run, nil
}
