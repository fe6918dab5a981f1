package lockrun

import (
	"context"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const shortestPoll = 10 * time.Millisecond

// askLease returns the zero time on a single server.
func askLease(ctx context.Context, supervisor *client.Client) (end time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	status, err := supervisor.Status(ctx)
	return status.LeaseEnd, err
}

// followLease moves the tree's deadline along with the lease. A frozen
// supervisor tells of no loss, while its cluster gives the lock to another.
func followLease(ctx context.Context, supervisor *client.Client, tree *supervise.Tree, end time.Time) (stop func()) {
	return wait.Go(ctx, func(ctx context.Context) {
		for wait.Sleep(ctx, max(time.Until(end)/5, shortestPoll)) {
			// Without an answer the last deadline stands.
			if next, err := askLease(ctx, supervisor); err == nil && !next.IsZero() {
				end = next
				tree.KillAt(end)
			}
		}
	})
}
