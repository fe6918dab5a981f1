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
	held    []*os.File
	foreign foreignNames

	mu        sync.Mutex
	tree      *supervise.Tree
	starting  chan struct{} // while a tree is being started; closed once that is over
	killAt    time.Time     // the end of the lease, if there is one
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

// started is current, once a start that is under way is over.
func (a *app) started(ctx context.Context) (*supervise.Tree, error) {
	a.mu.Lock()
	starting := a.starting
	a.mu.Unlock()
	if starting != nil {
		select {
		case <-starting:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return a.current(), nil
}

// hasSurvivors tells whether processes that outlasted SIGKILL are still alive.
func (a *app) hasSurvivors() bool {
	tree := a.current()
	return tree != nil && isClosed(tree.Stuck()) && !isClosed(tree.Empty())
}

// abandon has the exit code tell of the stop, even if the app's own exit began it.
func (a *app) abandon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requested = a.stopping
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

// beginStart returns false if a stop came first.
func (a *app) beginStart() (killAt time.Time, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stopping {
		a.starting = make(chan struct{})
	}
	return a.killAt, !a.stopping
}

// endStart takes a nil tree if the start failed.
func (a *app) endStart(tree *supervise.Tree) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tree = tree; tree != nil {
		tree.KillAt(a.killAt) // it may have moved meanwhile
	}
	close(a.starting)
	a.starting = nil
}

// startApp returns a nil tree if a stop came first. An exec from a dead mount
// can hang, so nothing else may have to wait for it.
func (n *node) startApp(ctx context.Context) (*supervise.Tree, error) {
	a, s := &n.app, n.Settings
	killAt, ok := a.beginStart()
	if !ok {
		return nil, nil
	}
	n.casualties.reset()
	env := n.env
	if n.appNotify != nil {
		env = append(slices.Clone(env), n.appNotify.Env())
	}
	outcome := make(chan error, 1)
	go func() {
		tree, err := n.reaper.Start(
			supervise.Command{Args: n.Command, Env: env, User: s.User},
			supervise.Options{StopSignal: s.StopSignal, StopTree: s.StopTree, Forking: s.Forking, Foreground: s.Foreground, Sockets: a.sockets, Held: a.held, KillAt: killAt},
		)
		a.endStart(tree)
		outcome <- err
	}()
	select {
	case err := <-outcome:
		return a.current(), err
	case <-ctx.Done():
		return nil, nil // the guard kills it once we have gone
	}
}

// watchApp follows one tree until it has exited or outlasted a kill, and returns
// the restart that this calls for, or nil.
func (n *node) watchApp(ctx context.Context, tree *supervise.Tree) *restartOrder {
	n.Log.Info("app started", "command", n.Command[0], "pid", tree.PID(), "socket", n.socket.Addr().String())
	n.totals.countStart()
	n.life.AppStarted()
	alive, cancel := untilExit(ctx, tree)
	defer cancel()
	var readyAt time.Time
	if n.awaitReady(alive) == nil {
		readyAt = time.Now()
		n.setAppReady(true)
		n.life.AppReady()
		n.notifier.Ready()
	}
	n.watchAccounts(alive, tree)
	<-alive.Done()
	n.casualties.appExited()
	if tree.Overdue() {
		n.markFenced(errNotRenewed)
		n.life.Fence()
	}
	order := n.afterExit(tree, readyAt)
	n.setAppReady(false)
	n.life.AppExited()
	return order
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

// untilExit returns a context that also ends when no more can be expected of the app.
func untilExit(parent context.Context, tree *supervise.Tree) (context.Context, func()) {
	running, cancelRunning := untilClosed(parent, tree.Exited(), drain.ErrAppExited)
	ctx, cancel := untilClosed(running, tree.Stuck(), drain.ErrAppExited)
	return ctx, func() { cancel(); cancelRunning() }
}

// whileAppLives is for a wait that only the app can bring to its end.
func (n *node) whileAppLives(wait drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		tree, err := n.app.started(ctx)
		if tree == nil {
			return err
		}
		ctx, cancel := untilExit(ctx, tree)
		defer cancel()
		return wait(ctx, step)
	}
}
