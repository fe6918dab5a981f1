package node

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// app is the process tree, which a stop may overtake before it has started.
type app struct {
	// sockets are those from systemd that no gate took.
	sockets []*os.File

	mu        sync.Mutex
	tree      *supervise.Tree
	killAt    time.Time // the end of the lease, if there is one
	stopping  bool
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
	a.requested = a.tree == nil || !isClosed(a.tree.Exited())
	return true
}

func (a *app) isStopping() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stopping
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
		supervise.Options{StopSignal: s.StopSignal, StopTree: s.StopTree, Forking: s.Forking, Foreground: s.Foreground, Sockets: a.sockets, KillAt: a.killAt},
	)
	return a.tree, err
}

// runApp starts the app and follows it to its end.
func (n *node) runApp(ctx context.Context) error {
	if !n.awaitJoin(ctx) {
		return nil
	}
	tree, err := n.startApp()
	if tree == nil {
		return err
	}
	n.Log.Info("app started", "command", n.Command[0], "pid", tree.PID(), "socket", n.socket.Addr().String())
	alive, cancel := untilClosed(ctx, tree.Exited(), drain.ErrAppExited)
	defer cancel()
	if n.awaitReady(alive) == nil {
		n.setAppReady(true)
		n.life.AppReady()
		n.notifier.Ready()
	}
	<-tree.Exited()
	n.setAppReady(false)
	if tree.Overdue() {
		n.markFenced()
		n.life.Fence()
	}
	if n.app.requestStop() {
		n.Log.Info("stopping", "reason", "the app exited", "code", tree.ExitCode())
	}
	n.notifier.Stopping()
	n.publishStatus()
	n.life.AppExited()
	n.life.Stop(nil)
	<-tree.Empty()
	// Others get its locks now, without waiting for hooks that may be slow.
	// Should this fail, the locks hook tries again and reports it.
	_ = n.store.EndSessions(ctx)
	return nil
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

// stopApp returns only once the tree is empty, whatever the budget says.
func (n *node) stopApp(ctx context.Context, step *drain.Step) error {
	tree := n.app.current()
	if tree == nil {
		return nil
	}
	failure := n.askAppToStop(ctx, step, tree)
	step.WaitFor(func() (int, string) { return describeProcesses(tree.Processes()) })
	select {
	case <-tree.Empty():
		return failure
	case <-ctx.Done():
	}
	tree.StopAll()
	select {
	case <-tree.Empty():
		return failure
	case <-time.After(n.Settings.KillAfter):
	}
	survivors := tree.Processes()
	tree.Kill()
	<-tree.Empty()
	if len(survivors) == 0 {
		return failure
	}
	return fmt.Errorf("%w: %s outlasted the timeout by %s", drain.ErrKilled, nameProcesses(survivors), n.Settings.KillAfter)
}

func (n *node) askAppToStop(ctx context.Context, step *drain.Step, tree *supervise.Tree) error {
	command := n.Settings.StopCommand
	if command == nil || isClosed(tree.Exited()) {
		tree.Stop()
		return nil
	}
	step.WaitForOne("the stop command to finish")
	_, err := n.runCommand(ctx, command, step.TimeLeft())
	if err != nil {
		tree.Stop()
		return fmt.Errorf("the stop command did not succeed, so the stop signal was sent: %w", err)
	}
	return nil
}

func describeProcesses(processes []supervise.Process) (int, string) {
	if len(processes) == 0 {
		return 0, ""
	}
	return len(processes), "the app to exit: " + nameProcesses(processes)
}

func nameProcesses(processes []supervise.Process) string {
	const named = 5
	var names []string
	for _, p := range processes[:min(len(processes), named)] {
		names = append(names, fmt.Sprintf("%s (pid %d)", p.Name, p.PID))
	}
	if len(processes) > named {
		names = append(names, fmt.Sprintf("%d more", len(processes)-named))
	}
	return strings.Join(names, ", ")
}
