package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// passedGrace lets a passed request get its reply: the commit that it carried
// may be what has just ended the drain.
const passedGrace = time.Second

// leastStartWait lets a start that is merely slow end, even in a stop with no time.
const leastStartWait = time.Second

// stopApp returns once the tree is empty, or has outlasted SIGKILL.
func (n *node) stopApp(ctx context.Context, step *drain.Step) error {
	overtime, cancel := extended(ctx, n.Settings.KillAfter)
	defer cancel()
	tree, err := n.awaitStart(ctx, step)
	if tree == nil {
		return err
	}
	var failure error
	if !isClosed(tree.Stuck()) {
		_ = within(passedGrace, n.passed.Wait)(ctx, step) // they count for nothing
		failure = n.askAppToStop(ctx, step, tree)
		n.warnOfForeign(tree)
	}
	step.WaitFor(func() (int, string) { return describeProcesses(tree.Processes()) })
	if awaitEmpty(ctx, tree) {
		return failure
	}
	tree.StopAll()
	if awaitEmpty(overtime, tree) {
		return failure
	}
	late := tree.Processes()
	tree.Kill()
	if !awaitEmpty(context.Background(), tree) {
		return n.abandonSurvivors(step, tree)
	}
	if len(late) == 0 {
		return failure
	}
	return fmt.Errorf("%w: %s outlasted the timeout by %s", drain.ErrKilled, nameProcesses(late), n.Settings.KillAfter)
}

// awaitStart waits for the hooks below to be in place, and for an exec that is
// under way. Either can hang on a dead mount.
func (n *node) awaitStart(ctx context.Context, step *drain.Step) (*supervise.Tree, error) {
	ctx, cancel := extended(ctx, max(n.Settings.KillAfter, leastStartWait))
	defer cancel()
	if !isClosed(n.openingOver) {
		step.WaitForOne("the shared state to finish opening")
	}
	if !n.awaitOpening(ctx) {
		return nil, fmt.Errorf("%w while the shared state was being opened", context.Cause(ctx))
	}
	tree, err := n.app.started(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w while %s was being executed", err, n.Command[0])
	}
	return tree, nil
}

// extended returns a context that ends extra later than ctx, for the same cause.
func extended(ctx context.Context, extra time.Duration) (context.Context, func()) {
	longer, cancel := context.WithCancelCause(context.Background())
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(extra):
			cancel(context.Cause(ctx))
		case <-longer.Done():
		}
	})
	return longer, func() { stop(); cancel(nil) }
}

// awaitEmpty gives up when ctx ends, or when the tree has outlasted a kill.
func awaitEmpty(ctx context.Context, tree *supervise.Tree) bool {
	select {
	case <-tree.Empty():
	case <-tree.Stuck():
	case <-ctx.Done():
	}
	return isClosed(tree.Empty())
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

func nameProcess(p supervise.Process) string { return fmt.Sprintf("%s (pid %d)", p.Name, p.PID) }

func nameProcesses(processes []supervise.Process) string {
	const named = 5
	var names []string
	for _, p := range processes[:min(len(processes), named)] {
		names = append(names, nameProcess(p))
	}
	if len(processes) > named {
		names = append(names, fmt.Sprintf("%d more", len(processes)-named))
	}
	return strings.Join(names, ", ")
}
