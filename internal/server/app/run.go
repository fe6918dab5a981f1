package app

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// A Run is one start of the app, with all the processes that came of it.
type Run struct {
	*supervise.Tree
	// Program is the command's first word. The others may be secrets.
	Program string

	launcher      *Launcher
	dir           string
	env           []string
	outlastedKill atomic.Bool
}

// WhileAlive returns a context that also ends when no more can be expected of the run.
func (r *Run) WhileAlive(parent context.Context) (context.Context, context.CancelFunc) {
	running, cancelRunning := wait.Until(parent, r.Exited(), drain.ErrAppExited)
	ctx, cancel := wait.Until(running, r.Stuck(), drain.ErrAppExited)
	return ctx, func() { cancel(); cancelRunning() }
}

// HasSurvivors tells whether processes that outlasted SIGKILL are still alive. r may be nil.
func (r *Run) HasSurvivors() bool {
	return r != nil && wait.Closed(r.Stuck()) && !wait.Closed(r.Empty())
}

// ProcessNames lists what is left of the run, for people.
func (r *Run) ProcessNames() string { return nameProcesses(r.Processes()) }

// Shutdown asks the app to stop, signals all of its processes when ctx ends, and
// kills them when overtime does. It returns once the tree is empty, or has
// outlasted SIGKILL.
func (r *Run) Shutdown(ctx, overtime context.Context, step *drain.Step) (failure error) {
	if !wait.Closed(r.Stuck()) {
		failure = r.askToStop(ctx, step)
		r.WarnOfOtherAccounts()
	}
	step.WaitFor(r.describeWait)
	if r.awaitEmpty(ctx) {
		return failure
	}
	r.StopAll()
	if r.awaitEmpty(overtime) {
		return failure
	}
	late := r.Processes()
	r.Kill()
	if !r.awaitEmpty(context.Background()) {
		return r.abandonSurvivors(step)
	}
	if len(late) == 0 {
		return failure
	}
	return fmt.Errorf("%w: %s outlasted the timeout by %s", drain.ErrKilled, nameProcesses(late), r.launcher.Settings.Now().KillAfter)
}

func (r *Run) askToStop(ctx context.Context, step *drain.Step) error {
	command := r.launcher.Settings.Now().StopCommand
	if command == nil || wait.Closed(r.Exited()) {
		r.Stop()
		return nil
	}
	step.WaitForOne("the stop command to finish")
	if _, err := r.launcher.exec(ctx, r, command, step.TimeLeft()); err != nil {
		r.Stop()
		return fmt.Errorf("the stop command did not succeed, so the stop signal was sent: %w", err)
	}
	return nil
}

// awaitEmpty gives up when ctx ends, or when the tree has outlasted a kill.
func (r *Run) awaitEmpty(ctx context.Context) bool {
	select {
	case <-r.Empty():
	case <-r.Stuck():
	case <-ctx.Done():
	}
	return wait.Closed(r.Empty())
}

func (r *Run) abandonSurvivors(step *drain.Step) error {
	r.outlastedKill.Store(true)
	survivors := r.Processes()
	if len(survivors) == 0 {
		return fmt.Errorf("%w, but a process that /proc does not show outlasted SIGKILL", drain.ErrKilled)
	}
	for _, p := range survivors {
		step.Abandon(drain.Work{Kind: "survivor", ID: nameProcess(p)})
	}
	why := "asleep in the kernel"
	if foreign, _ := r.Foreign(); len(foreign) > 0 {
		why = "another account's, and no delegated cgroup reaches it"
	}
	return fmt.Errorf("%w, but %s outlasted SIGKILL: it is %s", drain.ErrKilled, nameProcesses(survivors), why)
}

func (r *Run) describeWait() (int, string) {
	processes := r.Processes()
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
