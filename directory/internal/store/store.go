// Package store says what a home of the directory must do.
package store

import (
	"context"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A Store holds the tree and the locks on it. It is safe for concurrent use.
type Store interface {
	// Refresh brings the tree up to date, or says why it may be stale.
	Refresh(ctx context.Context) error
	// View lends the tree, as it last was, to a function that only reads it.
	View(read func(*tree.Tree))
	// Write makes all of a batch or none, and returns the new version.
	Write(ctx context.Context, b Batch) (uint64, error)
	// Import replaces the whole tree with t, which it takes over.
	Import(ctx context.Context, t *tree.Tree, force bool) (wire.Imported, error)
	Locker
	Close(ctx context.Context) error
}

// A Locker grants leased locks.
type Locker interface {
	// Lock takes l or changes its mode, and fails at once with `locked`.
	Lock(ctx context.Context, l Lock) error
	// Renew says whether l was still held.
	Renew(ctx context.Context, l Lock) (bool, error)
	Unlock(ctx context.Context, ids ...string) error
	// Freed is closed when a lock is next unlocked or changes its mode, but not when one expires.
	Freed() <-chan struct{}
}

// MaxLocks bounds what a write has to look through.
const MaxLocks = 1000

// A Lock covers Path and all below it. Its JSON is a stored format.
type Lock struct {
	ID        string        `json:"id"`
	Path      tree.Path     `json:"path"`
	Exclusive bool          `json:"exclusive"`
	Session   string        `json:"session"`
	Member    string        `json:"member"`
	Owner     string        `json:"owner"` // the session, made unique among nodes and runs
	Lease     time.Duration `json:"-"`
}

// Refusal is the error for whoever finds l in the way.
func (l Lock) Refusal() error {
	return wire.Errorf(wire.Locked, "%s is locked by session %s on %s", l.Path, l.Session, l.Member)
}

// Blocks says whether l covers anything that e changes.
func (l Lock) Blocks(e tree.Edit) bool {
	return l.Path.Covers(e.Path) || e.Delete && e.Path.Covers(l.Path)
}

// A Batch is one atomic write.
type Batch struct {
	Edits   []tree.Edit
	Version *uint64 // that the tree must have
	Owner   string  // whose locks are not in the way
	Holding []Lock  // which must still be held
}

// Plan checks the batch against t and returns its steps.
func (b Batch) Plan(t *tree.Tree) ([]tree.Step, error) {
	if b.Version != nil && *b.Version != t.Version {
		return nil, wire.Errorf(wire.Conflict, "the directory is at version %d, not %d", t.Version, *b.Version)
	}
	return t.Plan(b.Edits)
}

// Paths are those of the edits.
func (b Batch) Paths() []tree.Path {
	paths := make([]tree.Path, len(b.Edits))
	for i, e := range b.Edits {
		paths[i] = e.Path
	}
	return paths
}

// A Change is what the app is told of a new version.
type Change struct {
	Version uint64      `json:"version"`
	Paths   []tree.Path `json:"paths"`
	Member  string      `json:"member,omitempty"`
}

// Everything is a change after which any node may differ.
func Everything(version uint64, member string) Change {
	return Change{Version: version, Paths: []tree.Path{"/"}, Member: member}
}

// CheckImport refuses a file older than the directory, unless forced.
func CheckImport(file, current uint64, force bool) error {
	if file < current && !force {
		return wire.Errorf(wire.Conflict, "the file has version %d and the directory %d: use --force to replace the higher one", file, current)
	}
	return nil
}

// ErrTooManyLocks refuses a lock beyond MaxLocks.
var ErrTooManyLocks error = &wire.Error{Code: wire.TooLarge, Message: "the directory has 1000 locks, which is the limit"}

// Lost is the error for a write that counts on a lock which is gone.
func Lost(path tree.Path) error {
	return wire.Errorf(wire.LockLost, "the lock on %s was lost: lock it again and read again, or unlock it", path)
}

// A Turn is a mutex that a context can stop waiting for. Make it with room for one.
type Turn chan struct{}

// Take waits for the turn.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Give ends the turn.
func (t Turn) Give() { <-t }
