package machine

// An image is the whole machine in the fixed order of a snapshot.
type image struct {
	version                     int // the snapshot's format
	opened, token, versionFloor uint64

	runs     []runImage
	gone     []RunID
	sessions []sessionImage
	txs      []txImage   // the expired ones last, oldest first
	waits    []waitImage // from format 2, in the order of arrival
	queues   []queueImage
	entries  entryTree
	staged   *staging
}

type sessionImage struct {
	sessionRecord
	run    RunID      // zero for an orphan
	locks  []Prior    // the scoped ones are with their transaction
	frozen frozenList // in a View, in place of locks
	lost   []string
	tables []tableImage
}

type tableImage struct {
	name string
	tableUse
}

type txImage struct {
	TxRecord
	number uint64
	doomed string
	// A View has these in place of the record's locks and claims.
	frozen  frozenList
	claimed []*claim
}

type waitImage struct {
	session string
	request
	passes bool
}

// passingMode is added to the mode of a waiter that passes.
const passingMode Mode = 1 << 6

type queueImage struct {
	key      string
	sessions []string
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
	im.entries.code(x)
	// The first snapshots of format 2 end here too.
	if x.format < 2 || x.reading && !x.has(1) {
		return
	}
	for i := range im.runs {
		number(x, &im.runs[i].rank)
		x.text(&im.runs[i].detail)
	}
	for i := range im.txs {
		x.text(&im.txs[i].OnePhase.Postgres, &im.txs[i].OnePhase.XID)
	}
	if x.reading && x.has(1) {
		im.staged = new(staging)
	}
	if im.staged != nil {
		im.staged.code(x)
	}
}

func (t *entryTree) code(x *codec) {
	if !x.reading {
		x.length(t.tree.Len())
		t.tree.Ascend(func(e Entry) bool {
			e.code(x)
			return x.err == nil
		})
		return
	}
	*t = newEntryTree()
	for n := x.length(0); n > 0 && x.err == nil; n-- {
		var e Entry
		e.code(x)
		t.put(e)
	}
}

func (e *Entry) code(x *codec) {
	x.text(&e.Map, &e.Key, &e.Value)
	// Zero, which is no version, says that the version comes after an expiry.
	version := e.Version
	if e.Expiry != nil {
		version = 0
	}
	if number(x, &version); version != 0 || x.format < 2 {
		e.Version = version
		return
	}
	if x.reading {
		e.Expiry = new(Expiry)
	}
	number(x, &e.Expiry.Since, &e.Expiry.TTL)
	number(x, &e.Expiry.Began)
	number(x, &e.Version)
}

// codeHolds reads into locks, and writes from frozen if that has any.
func codeHolds(x *codec, locks *[]Prior, frozen frozenList) {
	if frozen.len == 0 {
		sequence(x, locks, (*Prior).code)
		return
	}
	x.length(frozen.len)
	for h := range frozen.all {
		p := h.prior()
		if p.code(x); x.err != nil {
			return
		}
	}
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
	codeHolds(x, &s.locks, s.frozen)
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
	codeHolds(x, &t.Locks, t.frozen)
	sequence(x, &t.Claims, func(c *Claim, x *codec) { x.text(&c.Index, &c.Key, &c.Record) })
}

func (w *waitImage) code(x *codec) {
	x.text(&w.session, &w.label.pool, &w.label.table)
	x.texts(&w.keys)
	number(x, &w.number)
	mode := w.mode
	if w.passes {
		mode |= passingMode
	}
	if number(x, &mode); x.reading {
		w.mode, w.passes = mode&^passingMode, mode&passingMode != 0
	}
	x.require(w.mode <= Exclusive, "unknown lock mode")
}
