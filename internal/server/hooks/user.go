package hooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const timeLeftHeader = "Fwdsupervisor-Time-Left"

func (s *Stack) userHooks() (hooks []drain.Hook) {
	for _, hook := range s.Settings.Now().Hooks {
		if built, ok := s.userHook(hook); ok {
			hooks = append(hooks, built)
		}
	}
	return hooks
}

// ReplaceUserHooks is for a reload. It shows the new hooks to expect, and tells whether they are in place yet.
func (s *Stack) ReplaceUserHooks(expect func([]drain.Hook)) (done bool) {
	s.Polls.Replace(s.Settings.Now().Hooks)
	hooks := s.userHooks()
	expect(hooks)
	return s.Life.Replace(Sessions, hooks)
}

// userHook builds a hook from the file. It has none if all that it does is
// count in-doubt work, which belongs to the transactions hook.
func (s *Stack) userHook(h config.Hook) (hook drain.Hook, ok bool) {
	hook = drain.Hook{
		Name:        h.Name,
		Layer:       drain.InFlight,
		Timeout:     h.Timeout,
		Replaceable: true,
		PreSuspend:  s.userAction(h.PreSuspend, fmt.Sprintf("the pre-suspend action of %q", h.Name)),
		Suspend:     s.userAction(h.Suspend, fmt.Sprintf("the suspend action of %q", h.Name)),
		Resume:      s.userAction(h.Resume, fmt.Sprintf("the resume action of %q", h.Name)),
	}
	if h.Wait != nil && !h.Wait.InDoubt {
		hook.Suspend = inTurn(hook.Suspend, whileAppLives(s.App, s.Polls.Of(h, "job").Wait))
	}
	return hook, hook.PreSuspend != nil || hook.Suspend != nil || hook.Resume != nil
}

func (s *Stack) userAction(action *config.Action, what string) drain.Action {
	if action == nil {
		return nil
	}
	return func(ctx context.Context, step *drain.Step) (err error) {
		if run, err := s.App.Started(ctx); run == nil {
			return err
		}
		step.WaitForOne(what)
		if action.HTTP != nil {
			_, err = action.HTTP.Do(ctx, http.Header{timeLeftHeader: {app.WholeSeconds(step.TimeLeft())}})
		} else {
			_, err = s.App.Exec(ctx, action.Exec, step.TimeLeft())
		}
		if err != nil && ctx.Err() != nil && !errors.Is(err, supervise.ErrSurvived) {
			return context.Cause(ctx)
		}
		return err
	}
}
