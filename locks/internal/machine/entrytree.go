package machine

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

// An entryTree has the entries of all maps, in order.
type entryTree struct {
	tree     *btree.BTreeG[Entry]
	size     uint64
	counts   map[string]int // of each map's keys
	expiring int
}

func newEntryTree() entryTree {
	const degree = 16
	return entryTree{counts: map[string]int{}, tree: btree.NewG(degree, func(a, b Entry) bool {
		if a.Map != b.Map {
			return a.Map < b.Map
		}
		return a.Key < b.Key
	})}
}

// clone takes constant time. Its result is only for reading the entries, which it allows while t changes.
func (t *entryTree) clone() entryTree { return entryTree{tree: t.tree.Clone(), expiring: t.expiring} }

func (t *entryTree) get(mapName, key string) (Entry, bool) {
	return t.tree.Get(Entry{Map: mapName, Key: key})
}

func (t *entryTree) put(e Entry) (old Entry) {
	old, found := t.tree.ReplaceOrInsert(e)
	if t.count(e, 1); found {
		t.count(old, -1)
	}
	return old
}

func (t *entryTree) delete(e Entry) {
	if old, found := t.tree.Delete(e); found {
		t.count(old, -1)
	}
}

func (t *entryTree) count(e Entry, sign int) {
	t.size += uint64(sign) * e.size()
	if t.counts[e.Map] += sign; t.counts[e.Map] == 0 {
		delete(t.counts, e.Map)
	}
	if e.Expiry != nil {
		t.expiring += sign
	}
}

// MapSize counts the keys of a map.
func (m *Machine) MapSize(mapName string) int { return m.entries.counts[mapName] }

// Entries yields in order those of a map whose keys have prefix and come after the key after.
func (m *Machine) Entries(mapName, prefix, after string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		m.entries.tree.AscendGreaterOrEqual(Entry{Map: mapName, Key: max(prefix, after+"\x00")}, func(e Entry) bool {
			return e.Map == mapName && strings.HasPrefix(e.Key, prefix) && yield(e)
		})
	}
}

// Expiring yields the entries that now have a time to live, even while the machine goes on.
func (m *Machine) Expiring() iter.Seq[Entry] {
	now := m.entries.clone()
	return func(yield func(Entry) bool) {
		if now.expiring > 0 {
			now.tree.Ascend(func(e Entry) bool { return e.Expiry == nil || yield(e) })
		}
	}
}
