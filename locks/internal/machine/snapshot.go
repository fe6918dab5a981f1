package machine

import (
	"cmp"
	"maps"
	"slices"
)

// An image is the whole machine without pointers, in a fixed order.
type image struct {
	version                     int // the snapshot's format
	opened, token, versionFloor uint64

	runs     []runImage
	gone     []RunID
	sessions []sessionImage
	txs      []txImage // the expired ones last, oldest first
	waits    []waitImage
	queues   []queueImage
	entries  []Entry
}

type sessionImage struct {
	id, name, tenant string
	expiredTx        string
	run              RunID // zero for an orphan
	pid, ordinal     uint64
	since            int64
	flags            Flags
	locks            []Prior // the scoped ones are with their transaction
	lost             []string
	tables           []tableImage
	durability
}

type tableImage struct {
	name string
	tableUse
}

type txImage struct {
	TxRecord
	number uint64
	doomed string
}

type waitImage struct {
	session string
	request
}

type queueImage struct {
	key      string
	sessions []string
}

// Snapshot returns the bytes that Restore reads. Equal machines give equal bytes.
func (m *Machine) Snapshot() []byte {
	im := image{opened: m.opened, token: m.token, versionFloor: m.versionFloor, gone: m.gone}
	for _, id := range slices.Sorted(maps.Keys(m.runs)) {
		im.runs = append(im.runs, m.runs[id].runImage)
	}
	for _, s := range inOrder(m.sessions) {
		im.sessions = append(im.sessions, s.image())
		if s.wait != nil {
			im.waits = append(im.waits, waitImage{s.id, s.wait.request})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.txs)) {
		if t := m.txs[id]; t.State != Expired {
			im.txs = append(im.txs, txImage{TxRecord{t.TxInfo, t.holder.scoped.priors(), t.sortedClaims()}, t.number, t.doomed})
		}
	}
	for _, t := range m.expired {
		im.txs = append(im.txs, txImage{TxRecord{TxInfo: t.TxInfo}, t.number, t.doomed})
	}
	for _, key := range slices.Sorted(maps.Keys(m.queues)) {
		q := queueImage{key: key}
		for p := range m.queues[key].all {
			q.sessions = append(q.sessions, p.session.id)
		}
		im.queues = append(im.queues, q)
	}
	im.entries = slices.SortedFunc(maps.Values(m.entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Map, b.Map), cmp.Compare(a.Key, b.Key))
	})
	return encode(m.version, im.code)
}

func (s *session) image() sessionImage {
	im := sessionImage{
		id: s.id, name: s.name, tenant: s.tenant, run: s.run.id, pid: s.pid, ordinal: s.ordinal, durability: s.durability,
		expiredTx: s.expiredTx, since: s.since, flags: s.flags, locks: s.plain.priors(), lost: slices.Sorted(maps.Keys(s.lost)),
	}
	for _, table := range slices.Sorted(maps.Keys(s.tables)) {
		im.tables = append(im.tables, tableImage{table, *s.tables[table]})
	}
	return im
}

func (l *holdList) priors() []Prior {
	priors := make([]Prior, 0, l.len)
	for h := range l.all {
		priors = append(priors, h.prior())
	}
	return priors
}

func (im *image) code(x *codec) {
	im.version = x.format
	number(x, &im.opened, &im.token, &im.versionFloor)
	sequence(x, &im.runs, (*runImage).code)
	sequence(x, &im.gone, func(id *RunID, x *codec) { number(x, id) })
	sequence(x, &im.sessions, (*sessionImage).code)
	sequence(x, &im.txs, (*txImage).code)
	sequence(x, &im.waits, (*waitImage).code)
	sequence(x, &im.queues, func(q *queueImage, x *codec) {
		x.text(&q.key)
		x.texts(&q.sessions)
	})
	sequence(x, &im.entries, func(e *Entry, x *codec) {
		x.text(&e.Map, &e.Key, &e.Value)
		number(x, &e.Version)
	})
}

func (r *runImage) code(x *codec) {
	number(x, &r.id)
	x.text(&r.member, &r.joined, (*string)(&r.state), (*string)(&r.status))
	number(x, &r.last, &r.told, &r.lease, &r.renewal)
	x.flag(&r.live)
}

func (s *sessionImage) code(x *codec) {
	x.text(&s.id, &s.name, &s.tenant, &s.expiredTx, &s.group)
	number(x, &s.run)
	number(x, &s.pid, &s.ordinal, &s.ttl, &s.adopted)
	number(x, &s.since)
	number(x, &s.flags)
	sequence(x, &s.locks, (*Prior).code)
	x.texts(&s.lost)
	sequence(x, &s.tables, func(t *tableImage, x *codec) {
		x.text(&t.name)
		number(x, &t.locks, &t.waits)
	})
}

func (t *txImage) code(x *codec) {
	x.text(&t.ID, (*string)(&t.State), &t.Member, &t.Session, &t.Name, &t.doomed)
	number(x, &t.Began)
	number(x, &t.number)
	sequence(x, &t.Locks, (*Prior).code)
	sequence(x, &t.Claims, func(c *Claim, x *codec) { x.text(&c.Index, &c.Key, &c.Record) })
}

func (w *waitImage) code(x *codec) {
	x.text(&w.session, &w.label.pool, &w.label.table)
	x.texts(&w.keys)
	number(x, &w.number)
	number(x, &w.mode)
}
