package machine

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

// A keyIndex is a set of keys that finds those which overlap another, without
// visiting the rest. All that it yields comes in an order that replicas agree on.
type keyIndex struct {
	all      *btree.BTreeG[string]
	prefixes *btree.BTreeG[indexedPrefix]
}

type indexedPrefix struct{ text, key string }

func newKeyIndex() keyIndex {
	const degree = 32
	return keyIndex{
		all:      btree.NewOrderedG[string](degree),
		prefixes: btree.NewG(degree, func(a, b indexedPrefix) bool { return a.text < b.text }),
	}
}

func (x keyIndex) add(key string) {
	x.all.ReplaceOrInsert(key)
	if text, ok := CutPrefixKey(key); ok {
		x.prefixes.ReplaceOrInsert(indexedPrefix{text, key})
	}
}

func (x keyIndex) remove(key string) {
	x.all.Delete(key)
	if text, ok := CutPrefixKey(key); ok {
		x.prefixes.Delete(indexedPrefix{text: text})
	}
}

// mayOverlap is false if no other key overlaps key. It is quick.
func (x keyIndex) mayOverlap(key string) bool { return x.prefixes.Len() > 0 || IsPrefix(key) }

// above yields the other prefixes that key is beneath, the longest first.
func (x keyIndex) above(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text, _ := CutPrefixKey(key); text != "" && x.prefixes.Len() > 0; {
			var nearest indexedPrefix
			x.prefixes.DescendLessOrEqual(indexedPrefix{text: text}, func(p indexedPrefix) bool {
				nearest = p
				return false
			})
			if nearest.key == "" {
				return
			}
			if !strings.HasPrefix(text, nearest.text) {
				text = text[:commonLength(text, nearest.text)] // a longer one would be nearer
				continue
			}
			if nearest.key != key && !yield(nearest.key) {
				return
			}
			text = text[:max(len(nearest.text)-1, 0)]
		}
	}
}

func commonLength(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// overlapping yields the other keys that are above or beneath key. Of the latter it
// starts with from, if that is one, and goes round.
func (x keyIndex) overlapping(key, from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for above := range x.above(key) {
			if !yield(above) {
				return
			}
		}
		text, ok := CutPrefixKey(key)
		if !ok {
			return
		}
		if !strings.HasPrefix(from, text) {
			from = text
		}
		more := true
		visit := func(beneath string) bool {
			more = yield(beneath)
			return more
		}
		if x.all.AscendRange(from, key, visit); more {
			x.all.AscendRange(text, from, visit)
		}
	}
}

// overlaps reports whether any other key is above or beneath key.
func (x keyIndex) overlaps(key string) bool {
	if x.mayOverlap(key) {
		for range x.overlapping(key, "") {
			return true
		}
	}
	return false
}
