// Package directory is FWD's tree of settings, kept in directory.xml or, for a
// cluster, in Redis with a copy on every node.
package directory

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/filestore"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/leases"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/redisstore"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A Directory is one node's access to the tree. It is safe for concurrent use.
type Directory struct {
	config  Config
	store   store.Store
	leases  *leases.Keeper
	closing sync.Once
	closed  chan struct{}
}

// Open seeds Redis if c allows, and otherwise waits for a seeded one until ctx
// ends. If Redis is down, a node that has a copy starts from it. A Redis that
// refuses the password is an error. When Open returns, the file is up to date.
func Open(ctx context.Context, c Config) (*Directory, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	c = c.withDefaults()
	s, err := openStore(ctx, c)
	if err != nil {
		return nil, err
	}
	lost := func(session string, path tree.Path) {
		c.Publish("directory_lock_lost", map[string]any{"session": session, "path": path})
	}
	keeper := leases.New(leases.Options{Locker: s, Member: c.Member, Lease: c.Lease, SessionEnded: c.SessionEnded, Lost: lost, Log: c.Log})
	return &Directory{config: c, store: s, leases: keeper, closed: make(chan struct{})}, nil
}

func openStore(ctx context.Context, c Config) (store.Store, error) {
	publish := func(change store.Change) { c.Publish("directory", change) }
	if c.Redis == "" {
		return filestore.Open(filestore.Options{File: c.File, Member: c.Member, ReadOnly: !c.Mirror, Publish: publish})
	}
	address, err := redisstore.ParseURL(c.Redis)
	if err != nil {
		return nil, err
	}
	return redisstore.Open(ctx, redisstore.Options{
		Address: address, File: c.File, Cluster: c.Cluster, Member: c.Member, ForceLoad: c.ForceLoad, Mirror: c.Mirror,
		Publish: publish, Waiting: c.Waiting, Log: c.Log,
	})
}

// Setting returns the value at /server/<server>/path, or else at
// /server/default/path, and which of them it is. A boolean is TRUE or FALSE.
// It reads this node's copy, and waits for no network.
func (d *Directory) Setting(server, path string) (value, where string, ok bool) {
	d.store.View(func(t *tree.Tree) { value, where, ok = t.Setting(server, path) })
	return value, where, ok
}

// Version is that of this node's copy.
func (d *Directory) Version() (version uint64) {
	d.store.View(func(t *tree.Tree) { version = t.Version })
	return version
}

// Import replaces the whole directory, after saving it. Without force it
// refuses XML of a lower version, and it always refuses XML that is no directory.
// The result is for encoding as JSON.
func (d *Directory) Import(ctx context.Context, xml io.Reader, force bool) (result any, err error) {
	if err := d.checkOpen(); err != nil {
		return nil, err
	}
	data, err := tree.ReadAll(xml)
	if err != nil {
		return nil, wire.AsError(fmt.Errorf("cannot read the XML to import: %w", err))
	}
	t, _, err := disk.Parse(data)
	if err != nil {
		return nil, wire.AsError(err)
	}
	if t.Foreign() && !d.holds(t) {
		return nil, wire.Errorf(wire.Invalid, "this is not a directory: its root element holds no <node>. To empty the directory, import <directory/>")
	}
	if result, err = d.store.Import(ctx, t, force); err != nil {
		return nil, wire.AsError(err)
	}
	return result, nil
}

func (d *Directory) holds(other *tree.Tree) (equal bool) {
	d.store.View(func(t *tree.Tree) { equal = t.Equal(other) })
	return equal
}

// Export writes one version of the directory as XML: this node's copy, if Redis
// is down or behind it.
func (d *Directory) Export(ctx context.Context, w io.Writer) error {
	xml, _ := d.export(ctx)
	_, err := w.Write(xml)
	return err
}

func (d *Directory) export(ctx context.Context) (xml []byte, f wire.Freshness) {
	f = d.read(ctx, func(t *tree.Tree) { xml = t.XML() })
	return xml, f
}

func (d *Directory) checkOpen() error {
	if wait.Closed(d.closed) {
		return wire.Errorf(wire.Unavailable, "the directory is closed")
	}
	return nil
}

// Close frees this node's locks and flushes its copy, within ctx. It fails only
// if the file could not be written.
func (d *Directory) Close(ctx context.Context) (err error) {
	d.closing.Do(func() {
		close(d.closed)
		// A Redis that hangs must leave time for the disk.
		unlocking, cancel := context.WithTimeout(ctx, unlockTime)
		defer cancel()
		d.leases.Close(unlocking)
		err = d.store.Close(ctx)
		d.leases.Wait()
	})
	return err
}
