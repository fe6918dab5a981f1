// Package app starts the user's program, sees when it is ready, and stops it.
package app

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

const (
	timeLeftEnv = "FWDSUPERVISOR_TIME_LEFT"
	appPIDEnv   = "FWDSUPERVISOR_APP_PID"
	appPortEnv  = "FWDSUPERVISOR_APP_PORT"
	appSlotEnv  = "FWDSUPERVISOR_APP_SLOT"
)

// Config says how to run it.
type Config struct {
	// Settings are those of one slot.
	Settings *config.Settings
	// Socket is the path of the supervisor's own.
	Socket string
	// AppOnly are variables that hooks do not get. They replace ours of the same name.
	AppOnly []string
	// Activated are the sockets from systemd that no gate took.
	Activated []*os.File
	Reaper    *supervise.Reaper
	Progress  *progress.Board
	Log       *slog.Logger
}

// A Launcher starts any number of runs, and the commands that serve them.
type Launcher struct {
	Config
	env      []string
	notify   *systemd.AppNotify // nil unless the app sends READY=1
	warned   foreignNames
	commands atomic.Int32 // running beside the app
}

// NewLauncher returns a Launcher, which must be closed.
func NewLauncher(c Config) (l *Launcher, err error) {
	l = &Launcher{Config: c, env: append(systemd.AppEnv(os.Environ()), control.SocketEnv+"="+c.Socket, control.AppParent.Env(c.Socket))}
	if s := c.Settings; s.AppPorts != nil {
		l.env = append(l.env, appPortEnv+"="+s.Expand("{port}"), appSlotEnv+"="+s.Expand("{slot}"))
	}
	if c.Settings.Ready.Notify {
		l.notify, err = systemd.ListenAppNotify(c.SocketFor("notify"), c.Settings.AppUID())
	}
	return l, err
}

// SocketFor is the path of a socket that serves this slot's app alone.
func (c Config) SocketFor(use string) string {
	return c.Socket + "." + use + strings.Repeat("1", c.Settings.Slot)
}

// Close leaves the runs alone.
func (l *Launcher) Close() error {
	if l.notify == nil {
		return nil
	}
	return l.notify.Close()
}

// Start starts a run, which its guard kills at deadline unless that is zero. The
// guard keeps the inherited files open until the tree is empty.
func (l *Launcher) Start(release Release, deadline time.Time, inherited ...*os.File) (*Run, error) {
	s, args := l.Settings, slices.Clone(release.words())
	for i := range args {
		args[i] = s.Expand(args[i])
	}
	run := &Run{launcher: l, Program: args[0], dir: release.dir(), env: l.env}
	if run.dir != "" || release.Folder != s.AppDir {
		// A script that went by the link would meet the next release there.
		run.env = append(slices.Clip(l.env), "PWD="+release.Folder)
	}
	env := slices.Concat(run.env, l.AppOnly)
	if l.notify != nil {
		env = append(env, l.notify.Env())
	}
	var err error
	run.Tree, err = l.Reaper.Start(
		supervise.Command{Args: args, Dir: run.dir, Env: env, User: s.User},
		supervise.Options{StopSignal: s.StopSignal, StopTree: s.StopTree, Forking: s.Forking, Foreground: s.Foreground, Sockets: l.Activated, Held: inherited, KillAt: deadline},
	)
	if err != nil {
		return nil, err
	}
	return run, nil
}

// exec runs a hook, probe or stop command as the app's user, in its folder. run may be nil.
func (l *Launcher) exec(ctx context.Context, run *Run, args []string, timeLeft time.Duration) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	command := supervise.Command{Args: args, Env: l.env, User: l.Settings.User}
	if run != nil {
		command.Dir, command.Env = run.dir, run.env
	}
	command.Env = append(slices.Clip(command.Env), control.HookParent.Env(l.Socket), timeLeftEnv+"="+WholeSeconds(timeLeft))
	if run != nil && !wait.Closed(run.Exited()) {
		command.Env = append(command.Env, appPIDEnv+"="+strconv.Itoa(run.PID()))
	}
	l.commands.Add(1)
	defer l.commands.Add(-1)
	out, err := l.Reaper.Run(ctx, command)
	// A poll that is cut short reports no error of its own.
	if ctx.Err() != nil && errors.Is(err, supervise.ErrSurvived) {
		l.Log.Warn("cannot kill a command", "command", args[0], "error", err)
	}
	return out, err
}

// RunsCommand tells whether a hook, probe or stop command is running.
func (l *Launcher) RunsCommand() bool { return l.commands.Load() > 0 }

// WholeSeconds suits a shell's arithmetic, and never promises too much.
func WholeSeconds(d time.Duration) string {
	if d < 0 {
		return "-1"
	}
	return strconv.Itoa(int(d / time.Second))
}
