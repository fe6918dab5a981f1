package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	timeLeftEnv    = "FWDSUPERVISOR_TIME_LEFT"
	timeLeftHeader = "Fwdsupervisor-Time-Left"
	appPIDEnv      = "FWDSUPERVISOR_APP_PID"

	defaultPollInterval = 250 * time.Millisecond
)

// userHook builds a hook from the file. It has none if all that it does is
// count in-doubt work, which belongs to the transactions hook.
func (n *node) userHook(h config.Hook) (hook drain.Hook, ok bool) {
	hook = drain.Hook{
		Name:       h.Name,
		Layer:      drain.InFlight,
		Timeout:    h.Timeout,
		PreSuspend: n.userAction(h.PreSuspend, fmt.Sprintf("the pre-suspend action of %q", h.Name)),
		Suspend:    n.userAction(h.Suspend, fmt.Sprintf("the suspend action of %q", h.Name)),
		Resume:     n.userAction(h.Resume, fmt.Sprintf("the resume action of %q", h.Name)),
	}
	if h.Wait != nil && !h.Wait.InDoubt {
		hook.Suspend = inTurn(hook.Suspend, n.whileAppLives(n.poll(h, "job").Wait))
	}
	return hook, hook.PreSuspend != nil || hook.Suspend != nil || hook.Resume != nil
}

func (n *node) userAction(action *config.Action, what string) drain.Action {
	if action == nil {
		return nil
	}
	return func(ctx context.Context, step *drain.Step) (err error) {
		if tree, err := n.app.started(ctx); tree == nil {
			return err
		}
		step.WaitForOne(what)
		if action.HTTP != nil {
			_, err = action.HTTP.Do(ctx, http.Header{timeLeftHeader: {wholeSeconds(step.TimeLeft())}})
		} else {
			_, err = n.runCommand(ctx, action.Exec, step.TimeLeft())
		}
		if err != nil && ctx.Err() != nil && !errors.Is(err, supervise.ErrSurvived) {
			return context.Cause(ctx)
		}
		return err
	}
}

func (n *node) poll(h config.Hook, kind string) drain.Poll {
	count := h.Wait.Count
	if h.Wait.Exec != nil {
		count = probe.Exec(func(ctx context.Context) ([]byte, error) {
			return n.runCommand(ctx, h.Wait.Exec, n.life.TimeLeft())
		})
	}
	return drain.Poll{Name: h.Name, Kind: kind, Count: count, Interval: cmp.Or(h.Wait.Interval, defaultPollInterval), Timeout: h.Wait.Timeout}
}

// runCommand runs a hook, probe or stop command as the app's user.
func (n *node) runCommand(ctx context.Context, args []string, timeLeft time.Duration) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	env := append(slices.Clone(n.env), control.HookParent.Env(n.socket.Addr().String()), timeLeftEnv+"="+wholeSeconds(timeLeft))
	if tree := n.app.current(); tree != nil && !isClosed(tree.Exited()) {
		env = append(env, appPIDEnv+"="+strconv.Itoa(tree.PID()))
	}
	out, err := n.reaper.Run(ctx, supervise.Command{Args: args, Env: env, User: n.Settings.User})
	// A poll that is cut short reports no error of its own.
	if ctx.Err() != nil && errors.Is(err, supervise.ErrSurvived) {
		n.Log.Warn("cannot kill a command", "command", args[0], "error", err)
	}
	return out, err
}

// wholeSeconds suits a shell's arithmetic, and never promises too much.
func wholeSeconds(d time.Duration) string {
	if d < 0 {
		return "-1"
	}
	return strconv.Itoa(int(d / time.Second))
}
