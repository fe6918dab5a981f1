package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	releaseRetry = 250 * time.Millisecond
	// maxForeignNames bounds the warnings of processes that we may not signal.
	maxForeignNames = 20
)

// abandonSurvivors puts what has outlasted SIGKILL in the report.
func (n *node) abandonSurvivors(step *drain.Step, tree *supervise.Tree) error {
	n.app.abandon()
	survivors := tree.Processes()
	for _, p := range survivors {
		step.Abandon(drain.Work{Kind: "survivor", ID: nameProcess(p)})
	}
	why := "asleep in the kernel"
	if foreign, _ := tree.Foreign(); len(foreign) > 0 {
		why = "another account's, and no delegated cgroup reaches it"
	}
	if len(survivors) == 0 {
		return fmt.Errorf("%w, but a process that /proc does not show outlasted SIGKILL", drain.ErrKilled)
	}
	return fmt.Errorf("%w, but %s outlasted SIGKILL: it is %s", drain.ErrKilled, nameProcesses(survivors), why)
}

// releaseAfter ends an old app's sessions once none of its processes is left to
// rely on their locks. It tries until ctx ends.
func (n *node) releaseAfter(ctx context.Context, tree *supervise.Tree) error {
	select {
	case <-tree.Empty():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for tries := 0; ; tries++ {
		err := n.store.EndSessions(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if tries == 0 {
			n.Log.Warn("cannot end the old app's sessions; trying again", "error", err)
		}
		select {
		case <-time.After(releaseRetry):
		case <-ctx.Done():
			return err
		}
	}
}

// awaitRelease keeps a new app from starting beside the old one's processes or
// behind its locks. It returns false if a stop takes over, as one does after
// --start-timeout.
func (n *node) awaitRelease(tree *supervise.Tree, released <-chan error) bool {
	limit := n.Settings.StartTimeout
	if limit >= 0 {
		limit = max(limit, n.Settings.CleanupTimeout)
	}
	ctx, cancel := withLimit(context.Background(), limit, context.DeadlineExceeded)
	defer cancel()
	defer n.waits.clear(readyWait)
	if n.app.hasSurvivors() {
		n.waitFor(readyWait, "the old app to die: "+nameProcesses(tree.Processes()))
	} else {
		n.waits.set(readyWait, 1, "waiting for the old app's sessions to end")
	}
	select {
	case err := <-released:
		return err == nil
	case <-ctx.Done():
	}
	if n.app.hasSurvivors() {
		n.stop(fmt.Sprintf("the old app is still alive %s after SIGKILL", limit), nil)
	} else {
		n.fail(fmt.Errorf("cannot restart: the old app's sessions did not end within %s", limit))
	}
	return false
}

// watchAccounts looks for processes that we may not signal. The kernel does not
// announce them, so only a server with a lease, which is never idle, keeps looking.
func (n *node) watchAccounts(ctx context.Context, tree *supervise.Tree) {
	for ctx.Err() == nil {
		if n.warnOfForeign(tree); !isClosed(n.lease.taken) {
			return
		}
		select {
		case <-time.After(n.final.Cluster.Lease):
		case <-ctx.Done():
		}
	}
}

// warnOfForeign warns once for each program, since a spawner may run one for each client.
func (n *node) warnOfForeign(tree *supervise.Tree) {
	foreign, killable := tree.Foreign()
	consequence := "neither a stop nor fencing can end it; run the supervisor as root, or delegate its cgroup"
	if killable {
		consequence = "it gets no stop signal, and is killed through the cgroup"
	}
	for _, p := range foreign {
		if n.app.foreign.add(p.Name) {
			n.Log.Warn(nameProcess(p) + " runs under another account, so " + consequence)
		}
	}
}

// foreignNames are the programs that have been warned of.
type foreignNames struct {
	mu   sync.Mutex
	seen []string
}

func (f *foreignNames) add(name string) (added bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if added = len(f.seen) < maxForeignNames && !slices.Contains(f.seen, name); added {
		f.seen = append(f.seen, name)
	}
	return added
}
