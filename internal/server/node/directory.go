package node

import (
	"context"
	"io"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
)

type openDirectory struct {
	*directory.Directory
	closing sync.Once
}

// openDirectory comes first, since the directory holds settings.
func (n *node) openDirectory() error {
	s := n.Settings
	if !s.HasDirectory() {
		return nil
	}
	config := s.Directory
	config.Cluster, config.Member, config.Lease, config.Log = s.Cluster.Name, s.Name, s.Cluster.Lease, n.Log
	config.Publish = n.events.Publish
	config.SessionEnded = func(id string) (<-chan struct{}, error) { return n.store.SessionEnded(id) }
	config.Waiting = func(why string) { n.waitFor(directoryWait, why) }
	defer n.waits.clear(directoryWait)
	opened, err := directory.Open(n.opening, config)
	if err != nil {
		return err
	}
	n.directory = &openDirectory{Directory: opened}
	n.closeLater(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), s.CleanupTimeout)
		defer cancel()
		return n.closeDirectory(ctx, nil)
	})
	final, err := s.WithDirectory(opened.Setting)
	if err == nil {
		n.final = final
	}
	return err
}

func (n *node) closeDirectory(ctx context.Context, step *drain.Step) (err error) {
	if step != nil && n.final.Clustered() && step.TimeLeft() > 0 {
		// A Redis that is silent must leave time for leaving the cluster.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, step.TimeLeft()/3)
		defer cancel()
	}
	n.directory.closing.Do(func() { err = n.directory.Close(ctx) })
	return err
}

func (n *node) usableDirectory() (*openDirectory, error) {
	if err := n.unopened(); err != nil {
		return nil, err
	}
	if n.directory == nil {
		return nil, wire.Errorf(wire.Unavailable, "this supervisor has no directory: give it --directory, --redis or --bootstrap")
	}
	return n.directory, nil
}

func (n *node) directoryOp(ctx context.Context, call api.Call) (any, error) {
	d, err := n.usableDirectory()
	if err != nil {
		return nil, err
	}
	return d.Do(ctx, call.Op, call.Params)
}

func (n *node) importDirectory(ctx context.Context, xml io.Reader, force bool) (any, error) {
	d, err := n.usableDirectory()
	if err != nil {
		return nil, err
	}
	return d.Import(ctx, xml, force)
}

func (n *node) exportDirectory(ctx context.Context, w io.Writer) error {
	d, err := n.usableDirectory()
	if err != nil {
		return err
	}
	return d.Export(ctx, w)
}
