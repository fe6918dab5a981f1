package node

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/cluster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/hooks"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/ops"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/ports"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/rollout"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

// open does all that can fail before the app starts.
func (n *node) open() (err error) {
	s := n.Settings
	if !s.Locator {
		if _, err := supervise.LookPath(n.Command[0]); err != nil {
			return err
		}
	}
	reaper, err := supervise.NewReaper()
	if err != nil {
		return err
	}
	n.closers.add(func() error { reaper.Close(); return nil })
	if n.socket, err = control.Listen(s.Socket, s.AppUID()); err != nil {
		return err
	}
	n.closers.add(n.socket.Close)
	binder := &ports.Binder{Inherited: systemd.Sockets()}
	if err := n.openPorts(binder); err != nil {
		return err
	}
	var appOnly []string
	if s.Java.Agent {
		path := n.socket.Addr().String() + ".java"
		if n.javaSocket, err = control.Listen(path, s.AppUID()); err != nil {
			return err
		}
		n.closers.add(n.javaSocket.Close)
		appOnly = []string{jvm.Env(s, path)}
	}
	launcher, err := app.NewLauncher(app.Config{
		Settings: s, Command: n.Command, Socket: n.socket.Addr().String(), Activated: binder.Inherited,
		AppOnly: appOnly, Reaper: reaper, Progress: n.progress, Log: n.Log,
	})
	if err != nil {
		return err
	}
	n.closers.add(launcher.Close)
	n.app = &app.Slot{Launcher: launcher}
	// A server with nothing to wait for is never seen half open.
	if n.connect(); !s.WaitsToOpen() {
		return n.shared.Open()
	}
	return nil
}

func (n *node) openPorts(binder *ports.Binder) (err error) {
	s := n.Settings
	connlimit.Process().SetLog(n.Log)
	if s.HTTP != "" {
		if n.health, err = binder.ListenHTTP("--http", s.HTTP); err != nil {
			return err
		}
		n.closers.add(n.health.Close)
	}
	if s.UI != "" {
		if n.page, err = binder.ListenHTTP("--ui", s.UI); err != nil {
			return err
		}
		n.closers.add(n.page.Close)
	}
	n.gates, err = gates.Open(s, binder, n.work, n.Log)
	return err
}

// connect builds the parts that open nothing, from the bottom up.
func (n *node) connect() {
	s, log := n.Settings, n.Log
	n.life = drain.New(drain.Config{
		Timeout: s.Timeout, CleanupTimeout: s.CleanupTimeout, AnnounceDelay: s.AnnounceDelay, StartSuspended: s.StartsSuspended(),
		Tally: n.totals.Add, Observe: n.observe, Log: log,
	})
	n.serving = serving.New(serving.Config{Settings: s, Life: n.life, App: n.app, Gates: n.gates, Work: n.work, Notifier: n.notifier, Log: log})
	n.shared = shared.NewOpener(shared.Config{App: n.app, Work: n.work, Events: &n.events, Config: cluster.Config{
		Settings: s, Command: n.Command, Version: n.Version, Life: n.life, Serving: n.serving, Gates: n.gates, Progress: n.progress, Log: log,
		Channels: map[string]func(net.Conn){rollout.Channel: func(conn net.Conn) { n.rollout.ServePeer(conn) }},
		OnClose:  n.closers.add,
	}})
	n.polls = polls.New(polls.Config{Hooks: s.Hooks, State: n.life.State, Log: log, Exec: func(ctx context.Context, args []string) ([]byte, error) {
		return n.app.Exec(ctx, args, n.life.TimeLeft())
	}})
	if s.Java.Agent {
		n.java = jvm.New(jvm.Config{
			Processes: n.app.Processes, HookRuns: n.app.RunsCommand, State: n.life.State, Gated: slices.ContainsFunc(s.Gates, gates.IsHTTP), Log: log,
		})
	}
	n.stack = &hooks.Stack{Config: hooks.Config{Settings: s, App: n.app, Gates: n.gates, Work: n.work, Shared: n.shared, Polls: n.polls, Java: n.java, Log: log}}
	n.view = &report.View{
		Settings: s, Version: n.Version, Life: n.life, Serving: n.serving, App: n.app, Gates: n.gates, Work: n.work,
		Shared: n.shared, Polls: n.polls, Java: n.java, Progress: n.progress, Totals: &n.totals,
	}
	parts := rollout.Config{
		Settings: s, Life: n.life, Serving: n.serving, App: n.app, Gates: n.gates, Work: n.work,
		Shared: n.shared, View: n.view, Progress: n.progress, Notifier: n.notifier, Log: log,
	}
	n.rollout = rollout.New(parts)
	n.api = ops.NewServer(ops.Config{Config: parts, Rollout: n.rollout, Events: &n.events})
}

// close is for when the app is gone, and only the tails of replies are left.
func (n *node) close() {
	closers := n.closers.take()
	ctx, cancel := context.WithTimeout(context.Background(), n.Settings.CleanupTimeout/4)
	defer cancel()
	n.gates.Close(ctx) // first, as they may be using the peer network
	for _, closer := range slices.Backward(closers) {
		if err := closer(); err != nil && !errors.Is(err, net.ErrClosed) {
			n.Log.Warn("cannot close cleanly", "error", err)
		}
	}
}

// closers may be added to by an opening that a stop has given up on.
type closers struct {
	mu   sync.Mutex
	list []func() error
}

func (c *closers) add(closer func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, closer)
}

func (c *closers) take() (list []func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list, c.list = c.list, nil
	return list
}
