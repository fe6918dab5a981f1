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
)

// Config says what to run.
type Config struct {
	Settings *config.Settings
	Command  []string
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
	if c.Settings.Ready.Notify {
		l.notify, err = systemd.ListenAppNotify(c.Socket+".notify", c.Settings.AppUID())
	}
	return l, err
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
func (l *Launcher) Start(deadline time.Time, inherited ...*os.File) (*Run, error) {
	s, env := l.Settings, slices.Clone(l.env)
	for _, variable := range l.AppOnly {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(ours string) bool { return strings.HasPrefix(ours, name+"=") }), variable)
	}
	if l.notify != nil {
		env = append(env, l.notify.Env())
	}
	tree, err := l.Reaper.Start(
		supervise.Command{Args: l.Command, Env: env, User: s.User},
		supervise.Options{StopSignal: s.StopSignal, StopTree: s.StopTree, Forking: s.Forking, Foreground: s.Foreground, Sockets: l.Activated, Held: inherited, KillAt: deadline},
	)
	if err != nil {
		return nil, err
	}
	return &Run{Tree: tree, launcher: l}, nil
}

// exec runs a hook, probe or stop command as the app's user. run may be nil.
func (l *Launcher) exec(ctx context.Context, run *Run, args []string, timeLeft time.Duration) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	env := append(slices.Clone(l.env), control.HookParent.Env(l.Socket), timeLeftEnv+"="+WholeSeconds(timeLeft))
	if run != nil && !wait.Closed(run.Exited()) {
		env = append(env, appPIDEnv+"="+strconv.Itoa(run.PID()))
	}
	l.commands.Add(1)
	defer l.commands.Add(-1)
	out, err := l.Reaper.Run(ctx, supervise.Command{Args: args, Env: env, User: l.Settings.User})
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
