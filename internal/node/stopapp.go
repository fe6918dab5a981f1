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

// stopApp returns only once the tree is empty, whatever the budget says.
func (n *node) stopApp(ctx context.Context, step *drain.Step) error {
	<-n.openingOver // so that the hooks below are in place
	tree := n.app.current()
	if tree == nil {
		return nil
	}
	_ = within(passedGrace, n.passed.Wait)(ctx, step) // they count for nothing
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
