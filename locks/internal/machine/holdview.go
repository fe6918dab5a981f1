package machine

import (
	"slices"
	"sync"
)

// sliceLength is how many things are read each time that the machine's lock is taken.
const sliceLength = 2048

// A holdView keeps lists of holds readable as they were when it began. Copying a
// million holds at once would stop the machine for too long, so each is copied
// only when it is about to change: see preserve.
type holdView struct {
	guard  sync.Locker // of the machine, and so of the fields below
	lists  []*holdList
	before map[*hold]*hold // nil for a hold that came later
}

// A frozenList is a holdList as a holdView sees it.
type frozenList struct {
	view  *holdView
	first *hold
	len   int
}

// newHoldView takes a nil guard for a machine that has one user.
func newHoldView(guard sync.Locker) *holdView {
	if guard == nil {
		guard = new(sync.Mutex)
	}
	return &holdView{guard: guard, before: map[*hold]*hold{}}
}

func (v *holdView) freeze(l *holdList) frozenList {
	if l.len > 0 {
		l.views, v.lists = append(l.views, v), append(v.lists, l)
	}
	return frozenList{v, l.first, l.len}
}

func (v *holdView) close() {
	for lists := range slices.Chunk(v.lists, sliceLength) {
		v.guard.Lock()
		for _, l := range lists {
			l.views = slices.DeleteFunc(l.views, func(other *holdView) bool { return other == v })
		}
		v.guard.Unlock()
	}
	v.lists = nil
}

// preserve must come before any change to a hold that is in a list.
func (h *hold) preserve() {
	for _, v := range h.list().views {
		if _, known := v.before[h]; !known {
			v.before[h] = new(*h)
		}
	}
}

// entered and left keep a view from growing with the holds that come and go after it.
func (v *holdView) entered(h *hold) {
	if _, known := v.before[h]; !known {
		v.before[h] = nil
	}
}

func (v *holdView) left(h *hold) {
	if v.before[h] == nil {
		delete(v.before, h)
	}
}

// all yields copies, each valid until the next, with the guard free.
func (l frozenList) all(yield func(*hold) bool) {
	copies, next := make([]hold, min(l.len, sliceLength)), l.first
	for left := l.len; left > 0; left -= len(copies) {
		copies = copies[:min(left, len(copies))]
		l.view.guard.Lock()
		for i := range copies {
			if old := l.view.before[next]; old != nil {
				next = old
			}
			copies[i], next = *next, next.next
		}
		l.view.guard.Unlock()
		for i := range copies {
			if !yield(&copies[i]) {
				return
			}
		}
	}
}
