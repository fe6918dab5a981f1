package machine

import (
	"cmp"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Entry is one key of one map.
type Entry struct {
	Map, Key string
	Value    string // JSON
	Version  uint64
	Expiry   *Expiry // nil for a permanent one
}

// entryOverhead is about what an entry takes in memory beside its texts. Its timer takes as much again.
const entryOverhead = 128

// size is what e counts towards the limit of the maps: nothing, if it is missing.
func (e *Entry) size() uint64 {
	if e.Version == 0 {
		return 0
	}
	size := entryOverhead + len(e.Map) + len(e.Key) + len(e.Value)
	if e.Expiry != nil {
		size += entryOverhead
	}
	return uint64(size)
}

// Get reads a map.
func (m *Machine) Get(mapName, key string) (Entry, error) {
	e, found := m.entries.get(mapName, key)
	if !found {
		return e, wire.Errorf(wire.NotFound, "map %q has no key %q", mapName, key)
	}
	return e, nil
}

// nextEntry is what c would write; for a deletion, what it would delete.
func (m *Machine) nextEntry(c *Command) (Entry, error) {
	old, missing := m.Get(c.Name, c.Key)
	switch lost := m.lostGuard(c); {
	case c.Op == OpExpireEntry && (old.Expiry == nil || old.Expiry.Since != c.Version):
		return old, wire.Errorf(wire.NotFound, "key %q of map %q no longer has that time to live", c.Key, c.Name)
	case c.Op == OpExpireEntry:
		return old, nil
	case lost != nil:
		return old, lost
	case c.Flags.Has(Versioned) && c.Version != old.Version:
		return old, wire.Errorf(wire.Conflict, "key %q of map %q has version %d, not %d", c.Key, c.Name, old.Version, c.Version)
	case c.Op == OpDelete:
		return old, missing
	}
	// A new key starts above all that were deleted, so no version comes twice.
	next := Entry{Map: c.Name, Key: c.Key, Value: c.Value, Version: cmp.Or(old.Version, m.versionFloor) + 1}
	next.Expiry = expiryAfter(c, old, next.Version)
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

// guards are the locks that a write depends on, each by key and token.
func (c *Command) guards() []Prior {
	if c.Lock != "" {
		return []Prior{{Key: c.Lock, Token: c.Token}}
	}
	return c.Priors
}

func (m *Machine) lostGuard(c *Command) error {
	for _, guard := range c.guards() {
		if m.guarding(guard.Key, guard.Token) == nil {
			return wire.Errorf(wire.LockLost, "lock %q is not held under token %d", guard.Key, guard.Token)
		}
	}
	return nil
}

// roomFor refuses to let the maps grow past the limit. That is
// the proposer's and travels in c, so that all copies decide alike.
func (m *Machine) roomFor(c *Command, old, next Entry) error {
	after := m.entries.size - old.size() + next.size()
	if m.version < 2 || c.Ref == 0 || after <= c.Ref || len(next.Value) <= len(old.Value) {
		return nil
	}
	return wire.Errorf(wire.TooLarge, "the maps would have %d bytes, and --map-limit is %d: delete keys, or raise it", after, c.Ref)
}

func (m *Machine) write(c *Command) Result {
	e, err := m.nextEntry(c)
	if err != nil {
		return Result{Err: err}
	}
	if c.deletes() {
		m.entries.delete(e)
		m.versionFloor = max(m.versionFloor, e.Version)
		m.tellExpiry(e, e.Expiry, nil)
		return Result{}
	}
	m.tellExpiry(e, m.entries.put(e).Expiry, e.Expiry)
	return Result{Value: e.Value, Version: e.Version}
}

func (c *Command) deletes() bool { return c.Op == OpDelete || c.Op == OpExpireEntry }
