package node

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// shared is the part of a node that may have to wait before it can be opened.
// Meanwhile the node answers probes, status and stop. Other goroutines touch
// the first fields only once opened is closed, which it is before an app starts.
type shared struct {
	// final are the settings, with what the directory adds to them.
	final     *config.Settings
	store     *locks.Store
	directory *openDirectory // nil if there is none
	cluster   *cluster       // nil on a single server

	opened       chan struct{}
	openingOver  chan struct{} // closed once it has succeeded, failed or been aborted
	opening      context.Context
	abortOpening context.CancelFunc
}

func (s *shared) initShared(settings *config.Settings) {
	s.final, s.opened, s.openingOver = settings, make(chan struct{}), make(chan struct{})
	s.opening, s.abortOpening = context.WithCancel(context.Background())
}

// openSharedAtOnce spares a server with nothing to wait for from ever being
// seen half open.
func (n *node) openSharedAtOnce() error {
	if n.Settings.WaitsToOpen() {
		return nil
	}
	return n.openShared()
}

func (n *node) openShared() error {
	for _, open := range []func() error{n.openDirectory, n.takeStandbyFile, n.openStore} {
		if err := open(); err != nil {
			return err
		}
	}
	close(n.opened)
	return nil
}

// finishOpening opens what is not open yet, and pushes its hooks.
func (n *node) finishOpening() error {
	defer close(n.openingOver)
	if !isClosed(n.opened) {
		if err := n.openShared(); n.opening.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
	for _, hook := range n.sharedHooks(n.final) {
		if _, err := n.life.Push(hook); err != nil {
			return err
		}
	}
	n.publishStatus()
	return nil
}

// awaitOpening returns false if ctx ends before the opening is over.
func (n *node) awaitOpening(ctx context.Context) bool {
	select {
	case <-n.openingOver:
	case <-ctx.Done():
	}
	return isClosed(n.openingOver)
}

// unopened says why the shared state cannot be used yet, or is nil.
func (n *node) unopened() error {
	if isClosed(n.opened) {
		return nil
	}
	why := "still starting"
	if w := n.waits.current(); w != nil {
		why = w.Text
	}
	return wire.Errorf(wire.Unavailable, "this supervisor is %s", why)
}

func (n *node) clustered() bool { return isClosed(n.opened) && n.cluster != nil }

func (n *node) name() string {
	if isClosed(n.opened) {
		return n.final.Name
	}
	return n.Settings.Name
}

// inCluster makes a job of one that only a cluster's member has.
func (n *node) inCluster(job func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !n.awaitOpening(ctx) || !n.clustered() {
			return nil
		}
		return job(ctx)
	}
}
