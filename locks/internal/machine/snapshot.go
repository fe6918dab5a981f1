package machine

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"sync"
)

// A View is the whole machine as it was at one moment. Taking it costs a flat
// copy of the sessions and transactions; all else is left to WriteTo, which runs
// while the machine goes on. It is not safe for concurrent use.
type View struct {
	image
	holds   *holdView
	waiters []waitingSession // until arrange has made waits and queues of them
	arrange func()
}

// A waitingSession may be read without the guard: what a waiter asks for and the
// ranks of its places never change after the command that queued it.
type waitingSession struct {
	id     string
	order  uint64
	passed bool // what passes was
	*waiter
}

// View is called with guard held, which is the lock of the machine, or nil if it
// has none. The view's methods take it themselves, and only briefly.
func (m *Machine) View(guard sync.Locker) *View {
	v := &View{holds: newHoldView(guard), image: image{
		version: m.version, opened: m.opened, token: m.token, versionFloor: m.versionFloor,
		gone:     slices.Clone(m.gone),
		sessions: make([]sessionImage, 0, len(m.sessions)),
		txs:      make([]txImage, 0, len(m.txs)),
		entries:  m.entries.clone(),
		staged:   m.staged.clone(),
	}}
	for _, r := range m.runs {
		v.runs = append(v.runs, r.runImage)
	}
	for _, s := range m.sessions {
		v.sessions = append(v.sessions, s.image(v.holds))
		if s.wait != nil {
			order := s.wait.arrival
			if m.version < 2 {
				order = s.ordinal
			}
			v.waiters = append(v.waiters, waitingSession{s.id, order, s.wait.passes, s.wait})
		}
	}
	for _, t := range m.txs {
		if t.State != Expired {
			v.txs = append(v.txs, t.image(v.holds))
		}
	}
	unexpired := len(v.txs)
	for _, t := range m.expired {
		v.txs = append(v.txs, txImage{TxRecord: TxRecord{TxInfo: t.TxInfo}, number: t.number, doomed: t.doomed})
	}
	v.arrange = sync.OnceFunc(func() {
		v.sort(unexpired)
		v.lineUp()
	})
	return v
}

func (s *session) image(holds *holdView) sessionImage {
	im := sessionImage{
		sessionRecord: s.sessionRecord, run: s.run.id, frozen: holds.freeze(&s.plain),
		lost: keysOf(s.lost), tables: make([]tableImage, 0, len(s.tables)),
	}
	for table, use := range s.tables {
		im.tables = append(im.tables, tableImage{table, *use})
	}
	return im
}

func (t *tx) image(holds *holdView) txImage {
	return txImage{
		TxRecord: TxRecord{TxInfo: t.TxInfo}, number: t.number, doomed: t.doomed,
		frozen: holds.freeze(&t.holder.scoped), claimed: keysOf(t.claims),
	}
}

func keysOf[K comparable, V any](set map[K]V) []K {
	if len(set) == 0 {
		return nil
	}
	return slices.AppendSeq(make([]K, 0, len(set)), maps.Keys(set))
}

func (v *View) sort(unexpired int) {
	slices.SortFunc(v.runs, func(a, b runImage) int { return cmp.Compare(a.id, b.id) })
	slices.SortFunc(v.sessions, func(a, b sessionImage) int { return cmp.Compare(a.ordinal, b.ordinal) })
	for _, s := range v.sessions {
		slices.Sort(s.lost)
		slices.SortFunc(s.tables, func(a, b tableImage) int { return cmp.Compare(a.name, b.name) })
	}
	slices.SortFunc(v.txs[:unexpired], func(a, b txImage) int { return cmp.Compare(a.ID, b.ID) })
	for i := range v.txs {
		v.txs[i].Claims = sortClaims(v.txs[i].claimed)
	}
}

func (v *View) lineUp() {
	type standing struct {
		key, session string
		rank         int
	}
	var all []standing
	slices.SortFunc(v.waiters, func(a, b waitingSession) int { return cmp.Compare(a.order, b.order) })
	for _, w := range v.waiters {
		v.waits = append(v.waits, waitImage{w.id, w.request, w.passed})
		for _, p := range w.places {
			all = append(all, standing{p.queue.key, w.id, p.rank})
		}
	}
	slices.SortFunc(all, func(a, b standing) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.rank, b.rank)) })
	for i, p := range all {
		if i == 0 || p.key != all[i-1].key {
			v.queues = append(v.queues, queueImage{key: p.key})
		}
		q := &v.queues[len(v.queues)-1]
		q.sessions = append(q.sessions, p.session)
	}
}

// WriteTo writes the snapshot that Read reads. Equal machines give equal bytes,
// and so does each call.
func (v *View) WriteTo(w io.Writer) (int64, error) {
	v.arrange()
	return encodeTo(w, v.version, v.code)
}

// Close ends the view, which until then costs each command a little.
func (v *View) Close() { v.holds.close() }

// Snapshot is the whole of a View at once, for a machine that has no lock.
func (m *Machine) Snapshot() []byte {
	v := m.View(nil)
	defer v.Close()
	var snapshot bytes.Buffer
	_, _ = v.WriteTo(&snapshot) // a buffer never fails
	return snapshot.Bytes()
}
