package node

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// app is the process tree, which a stop may overtake before it has started.
type app struct {
	// sockets are those from systemd that no gate took.
	sockets []*os.File
	// held is the standby lock, which the guard keeps until the tree is dead.
	held []*os.File

	mu        sync.Mutex
	tree      *supervise.Tree
	killAt    time.Time // the end of the lease, if there is one
	stopping  bool
	replacing bool // a restart is stopping this tree
	requested bool // the stop was asked for while the app lived
}

// current returns the tree, or nil if none has been started.
func (a *app) current() *supervise.Tree {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tree
}

// requestStop keeps the app from being started, and tells whether it is news.
func (a *app) requestStop() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopping {
		return false
	}
	a.stopping = true
	a.requested = a.tree == nil || a.replacing || !isClosed(a.tree.Exited())
	return true
}

func (a *app) isStopping() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stopping
}

// replace marks the tree as one that a restart is stopping.
func (a *app) replace() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replacing = true
}

// forget is for when that is done.
func (a *app) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tree, a.replacing = nil, false
}

// exitIsExpected tells whether a stop or a restart has the tree in hand.
func (a *app) exitIsExpected() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stopping || a.replacing
}

// setKillAt has the guard kill this tree, or the next, at deadline.
func (a *app) setKillAt(deadline time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.killAt = deadline; a.tree != nil {
		a.tree.KillAt(deadline)
	}
}

func (a *app) stopWasRequested() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requested
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// startApp returns a nil tree if a stop came first.
func (n *node) startApp() (tree *supervise.Tree, err error) {
	a, s := &n.app, n.Settings
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopping {
		return nil, nil
	}
	env := n.env
	if n.appNotify != nil {
		env = append(slices.Clone(env), n.appNotify.Env())
	}
	a.tree, err = n.reaper.Start(
		supervise.Command{Args: n.Command, Env: env, User: s.User},
		supervise.Options{StopSignal: s.StopSignal, StopTree: s.StopTree, Forking: s.Forking, Foreground: s.Foreground, Sockets: a.sockets, Held: a.held, KillAt: a.killAt},
	)
	return a.tree, err
}

// watchApp follows one tree to its end. Once that has exited, it sends on next
// the restart that this calls for, or nil.
func (n *node) watchApp(ctx context.Context, tree *supervise.Tree, next chan<- *restartOrder) {
	n.Log.Info("app started", "command", n.Command[0], "pid", tree.PID(), "socket", n.socket.Addr().String())
	n.totals.countStart()
	n.life.AppStarted()
	alive, cancel := untilClosed(ctx, tree.Exited(), drain.ErrAppExited)
	defer cancel()
	var readyAt time.Time
	if n.awaitReady(alive) == nil {
		readyAt = time.Now()
		n.setAppReady(true)
		n.life.AppReady()
		n.notifier.Ready()
	}
	<-tree.Exited()
	if tree.Overdue() {
		n.markFenced(errNotRenewed)
		n.life.Fence()
	}
	order := n.afterExit(tree, readyAt)
	n.setAppReady(false)
	n.life.AppExited()
	next <- order
	<-tree.Empty()
	// Others get its locks now, without waiting for hooks that may be slow.
	// Should this fail, the locks hook tries again and reports it.
	_ = n.store.EndSessions(ctx)
}

func (n *node) setAppReady(ready bool) {
	for _, g := range n.gates {
		g.SetAppReady(ready)
	}
}

// untilClosed returns a context that also ends, with cause, when done closes.
func untilClosed(parent context.Context, done <-chan struct{}, cause error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	if isClosed(done) {
		cancel(cause)
	}
	go func() {
		select {
		case <-done:
			cancel(cause)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// whileAppLives is for a wait that only the app can bring to its end.
func (n *node) whileAppLives(wait drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		tree := n.app.current()
		if tree == nil {
			return nil
		}
		ctx, cancel := untilClosed(ctx, tree.Exited(), drain.ErrAppExited)
		defer cancel()
		return wait(ctx, step)
	}
}
