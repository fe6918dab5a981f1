package machine

import (
	"cmp"

	"github.com/google/btree"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Entry is one key of one map.
type Entry struct {
	Map, Key string
	Value    string // JSON
	Version  uint64
}

// entryOverhead is about what an entry takes in memory beside its texts.
const entryOverhead = 128

// size is what e counts towards the limit of the maps: nothing, if it is missing.
func (e *Entry) size() uint64 {
	if e.Version == 0 {
		return 0
	}
	return uint64(entryOverhead + len(e.Map) + len(e.Key) + len(e.Value))
}

// An entryTree has the entries of all maps, in order.
type entryTree struct {
	tree *btree.BTreeG[Entry]
	size uint64
}

func newEntryTree() entryTree {
	const degree = 16
	return entryTree{tree: btree.NewG(degree, func(a, b Entry) bool {
		if a.Map != b.Map {
			return a.Map < b.Map
		}
		return a.Key < b.Key
	})}
}

// clone takes constant time, and its result may be read while t changes.
func (t *entryTree) clone() entryTree { return entryTree{t.tree.Clone(), t.size} }

func (t *entryTree) get(mapName, key string) (Entry, bool) {
	return t.tree.Get(Entry{Map: mapName, Key: key})
}

func (t *entryTree) put(e Entry) {
	old, _ := t.tree.ReplaceOrInsert(e)
	t.size += e.size() - old.size()
}

func (t *entryTree) delete(e Entry) {
	old, _ := t.tree.Delete(e)
	t.size -= old.size()
}

// Get reads a map.
func (m *Machine) Get(mapName, key string) (Entry, error) {
	e, found := m.entries.get(mapName, key)
	if !found {
		return e, wire.Errorf(wire.NotFound, "map %q has no key %q", mapName, key)
	}
	return e, nil
}

// nextEntry is what c would write; for OpDelete, what it would delete.
func (m *Machine) nextEntry(c *Command) (Entry, error) {
	old, missing := m.Get(c.Name, c.Key)
	switch {
	case c.Lock != "" && m.withToken(c.Lock, c.Token) == nil:
		return old, wire.Errorf(wire.LockLost, "lock %q is not held under token %d", c.Lock, c.Token)
	case c.Flags.Has(Versioned) && c.Version != old.Version:
		return old, wire.Errorf(wire.Conflict, "key %q of map %q has version %d, not %d", c.Key, c.Name, old.Version, c.Version)
	case c.Op == OpDelete:
		return old, missing
	}
	// A new key starts above all that were deleted, so no version comes twice.
	next := Entry{c.Name, c.Key, c.Value, cmp.Or(old.Version, m.versionFloor) + 1}
	if c.Op == OpPatch {
		var err error
		if next.Value, err = patched(cmp.Or(old.Value, "null"), c.Value); err != nil {
			return old, wire.Errorf(wire.Invalid, "cannot patch key %q of map %q: %v", c.Key, c.Name, err)
		}
	}
	if len(next.Value) > MaxValue {
		return old, wire.Errorf(wire.TooLarge, "the value would have %d bytes; the limit is %d", len(next.Value), MaxValue)
	}
	if err := m.roomFor(c, old, next); err != nil {
		return old, err
	}
	return next, nil
}

// roomFor refuses to let the maps grow past the limit. That is
// the proposer's and travels in c, so that all copies decide alike.
func (m *Machine) roomFor(c *Command, old, next Entry) error {
	size := m.entries.size
	after := size - old.size() + next.size()
	if m.version < 2 || c.Ref == 0 || after <= max(size, c.Ref) {
		return nil
	}
	return wire.Errorf(wire.TooLarge, "the maps would have %d bytes, and --map-limit is %d: delete keys, or raise it", after, c.Ref)
}

func (m *Machine) write(c *Command) Result {
	e, err := m.nextEntry(c)
	if err != nil {
		return Result{Err: err}
	}
	if c.Op == OpDelete {
		m.entries.delete(e)
		m.versionFloor = max(m.versionFloor, e.Version)
		return Result{}
	}
	m.entries.put(e)
	return Result{Value: e.Value, Version: e.Version}
}
