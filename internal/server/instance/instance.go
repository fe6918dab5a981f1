// Package instance has all that belongs to one app of a server: its processes, its
// hooks and its work. A server has one, and two during a deploy.
package instance

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/work"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// Config connects an Instance to its server.
type Config struct {
	app.Config
	Release app.Release
	Gates   *gates.Set
	// Suspended has its hooks wait for a resume.
	Suspended bool
	// Tally and Observe are as for the life cycle.
	Tally   func(drain.Turn)
	Observe func(*Instance, drain.Status)
}

// An Instance lasts through restarts, and ends with its life cycle.
type Instance struct {
	Settings *config.Settings
	Life     *drain.Lifecycle
	App      *app.Slot
	Work     *work.Ledgers
	Gates    *gates.Backend
	Polls    *polls.Set
	// Java is nil without the agent.
	Java *jvm.Set
	// Scope marks its sessions. It is nil unless two apps may run at once.
	Scope *locks.Scope
	Log   *slog.Logger

	javaSocket *net.UnixListener
	illness    atomic.Pointer[error]
	tasks      sync.WaitGroup
	endTasks   context.CancelFunc
	// serverHooks counts those at the bottom of its stack that are not its own.
	serverHooks atomic.Int32
	report      drain.Report // set before done is closed
	done        chan struct{}
}

// New returns an Instance with no hooks and no run. It must be closed.
func New(c Config) (_ *Instance, err error) {
	s := c.Settings
	in := &Instance{Settings: s, Work: work.New(), Log: c.Log, endTasks: func() {}, done: make(chan struct{})}
	if s.SideBySide() {
		in.Scope, in.Log = locks.NewScope(in.Work.Admit), c.Log.With("slot", s.Slot)
	}
	gated := s.HasHTTPGate()
	if c.Log = in.Log; s.Java.Agent {
		if in.javaSocket, err = control.Listen(c.SocketFor("java"), s.AppUID()); err != nil {
			return nil, err
		}
		c.AppOnly = []string{jvm.Env(s, c.SocketFor("java"), gated)}
	}
	in.App = new(app.Slot)
	if in.App.Launcher, err = app.NewLauncher(c.Config); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	in.App.SetRelease(c.Release)
	in.Gates = c.Gates.NewBackend(s, in.Work)
	now := s.Now()
	in.Life = drain.New(drain.Config{
		Timeout: now.Timeout, CleanupTimeout: now.CleanupTimeout, AnnounceDelay: now.AnnounceDelay, StartSuspended: c.Suspended,
		Tally: c.Tally, Observe: func(status drain.Status) { c.Observe(in, status) }, Log: in.Log,
	})
	in.Polls = polls.New(polls.Config{Hooks: now.Hooks, State: in.Life.State, Log: in.Log, Exec: func(ctx context.Context, args []string) ([]byte, error) {
		return in.App.Exec(ctx, args, in.Life.TimeLeft())
	}})
	if s.Java.Agent {
		in.Java = jvm.New(jvm.Config{
			Processes: in.App.Processes, HookRuns: in.App.RunsCommand, State: in.Life.State, Gated: gated, ClientKey: c.Gates.ClientKey, Log: in.Log,
		})
	}
	return in, nil
}

// Start runs the life cycle with hooks, and what watches the app. started is closed
// once the server has started.
func (in *Instance) Start(hooks []drain.Hook, started <-chan struct{}) {
	go func() {
		defer close(in.done)
		in.report = in.Life.Run()
	}()
	for _, hook := range hooks {
		_, _ = in.Life.Push(hook) // nobody can have asked for a drain yet
	}
	var ctx context.Context
	ctx, in.endTasks = context.WithCancel(context.Background())
	in.tasks.Go(func() { in.Polls.Run(ctx, started) })
	if in.Java != nil {
		in.tasks.Go(func() { in.Java.Serve(ctx, in.javaSocket) })
	}
}

// Close frees the slot's sockets, and leaves the app alone.
func (in *Instance) Close() (err error) {
	if in.endTasks(); in.javaSocket != nil {
		err = in.javaSocket.Close()
	}
	in.tasks.Wait()
	return errors.Join(err, in.App.Close())
}

// Done is closed when the life cycle has ended.
func (in *Instance) Done() <-chan struct{} { return in.done }

// Report is that of its stop, once it is done.
func (in *Instance) Report() drain.Report { return in.report }

// OwnReport is Report without the server's hooks, for one that was not the live one.
func (in *Instance) OwnReport() drain.Report {
	own := in.report
	own.Hooks = slices.Clone(own.Hooks[:len(own.Hooks)-int(in.serverHooks.Load())])
	return own
}

// Retire stops an instance that is not the live one. No load balancer needs to notice.
func (in *Instance) Retire(timeout time.Duration) {
	in.App.BeginStop()
	in.Life.SetAnnounceDelay(0)
	in.Life.Stop(&timeout)
}

// SetTimeouts is for a reload.
func (in *Instance) SetTimeouts() {
	now := in.Settings.Now()
	if in.Life.SetTimeouts(now.Timeout, now.CleanupTimeout); !in.App.Stopping() {
		in.Life.SetAnnounceDelay(now.AnnounceDelay)
	}
}

// Illness says why the app is unhealthy or has exited by itself, or is nil.
func (in *Instance) Illness() error {
	if why := in.illness.Load(); why != nil {
		return *why
	}
	return nil
}

// SetIllness has the gates act on it.
func (in *Instance) SetIllness(why error) {
	in.illness.Store(&why)
	in.Gates.SetHealthy(why == nil)
}

// Ready tells whether the app takes work and passes its checks.
func (in *Instance) Ready() bool { return in.Life.State() == drain.Running && in.Illness() == nil }
