package machine

import (
	"cmp"

	"github.com/fwdsupervisor/fwdsupervisor/internal/wire"
)

// Entry is one key of one map.
type Entry struct {
	Map, Key string
	Value    string // JSON
	Version  uint64
}

// Get reads a map.
func (m *Machine) Get(mapName, key string) (Entry, error) {
	e, found := m.entries[name{mapName, key}]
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
	return next, nil
}

func (m *Machine) write(c *Command) Result {
	e, err := m.nextEntry(c)
	if err != nil {
		return Result{Err: err}
	}
	if c.Op == OpDelete {
		delete(m.entries, name{e.Map, e.Key})
		m.versionFloor = max(m.versionFloor, e.Version)
		return Result{}
	}
	m.entries[name{e.Map, e.Key}] = e
	return Result{Value: e.Value, Version: e.Version}
}
