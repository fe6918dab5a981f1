package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A coveredLock is a record lock beneath a prefix of the same session's. The prefix
// keeps all others out, so only the session's member knows of it.
type coveredLock struct {
	key      string
	cover    *cover
	kept     machine.Mode // apart from tx
	tx       string       // that it was acquired in, until that ends
	released bool         // since it was last acquired in tx
	fresh    bool         // nothing was done with it since its grant
	lost     bool         // with tx
}

// A cover is a prefix that has covered locks. The machine holds it to the end of
// every transaction, so its release waits here only for those that are kept.
type cover struct {
	key       string
	owner     *session
	token     uint64 // of the last lock granted
	locks     map[*coveredLock]struct{}
	kept      [machine.Exclusive + 1]int // how many in each mode
	releasing bool
	lost      bool
}

func (c *cover) keeps() bool { return c.kept[machine.Share]+c.kept[machine.Exclusive] > 0 }

func (l *coveredLock) keep(mode machine.Mode) {
	l.cover.kept[l.kept]--
	l.kept = mode
	l.cover.kept[mode]++
}

// coveredLocks answers the commands that need no commit, and keeps the others from
// taking a prefix from above its locks. It sees each just before it is numbered.
type coveredLocks struct {
	*proposer
	sessions *sessionTable
	byTx     sets[string, *coveredLock]
	count    int
	stray    uint64 // the number of the last command of a transaction that was yet to begin
}

// intercept reports whether c stays out of the log. It may change c.
func (t *coveredLocks) intercept(c *call) bool {
	own := t.sessions.byID[c.Session]
	if c.Session == "" && c.Tx != "" {
		tx := t.machine.Tx(c.Tx)
		if own = t.sessions.byID[tx.Session]; tx.State == "" {
			t.stray = t.number + 1
		}
	}
	if own == nil {
		return false
	}
	if t.concerns(own, c.Op, c.Keys) {
		// Admission has seen to this, but for a race with a command from elsewhere.
		if ahead := t.unapplied(own); ahead != nil {
			ahead.reads = append(ahead.reads, func() { t.later(func() { t.propose(c) }) })
			return true
		}
		if result, answered := t.decide(own, c); answered {
			c.finish(result)
			return true
		}
	}
	own.last = t.number + 1
	return false
}

// concerns reports whether a command must be decided here, and so on what the
// session's earlier ones have left.
func (t *coveredLocks) concerns(own *session, op machine.Op, keys []string) bool {
	if op != machine.OpAcquire && op != machine.OpRelease && op != machine.OpTakeBack || len(own.covered) == 0 && t.machine.PrefixCount(own.id) == 0 {
		return false
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		if machine.IsPrefix(key) {
			return own.covers[key] != nil
		}
		return own.covered[key] != nil || op == machine.OpAcquire && t.machine.Covering(own.id, key).Mode != machine.None
	})
}

// unapplied is a command that may yet change what the session holds, or nil.
func (t *coveredLocks) unapplied(own *session) *call {
	return cmp.Or(t.pending[own.last], t.pending[t.stray])
}

// awaitedBy is a command that must be applied before r starts, or nil.
func (t *coveredLocks) awaitedBy(r *request) *call {
	var own *session
	var op machine.Op
	var keys []string
	switch p := r.params.(type) {
	case *acquireRequest:
		own, op, keys = t.sessions.byID[p.Session], machine.OpAcquire, p.Keys
	case *releaseRequest:
		if own, op = t.sessions.byID[p.Session], machine.OpRelease; own != nil && len(own.covered) > 0 {
			keys = p.all()
		}
	}
	if own == nil || r.handle == nil {
		return nil
	}
	if ahead := t.unapplied(own); ahead != nil && t.concerns(own, op, keys) {
		return ahead
	}
	return nil
}

func (t *coveredLocks) decide(own *session, c *call) (result machine.Result, answered bool) {
	switch {
	case machine.IsPrefix(c.Keys[0]):
		return t.changePrefix(own.covers[c.Keys[0]], c)
	case c.Op == machine.OpAcquire:
		return t.acquire(own, c)
	case c.Op == machine.OpTakeBack:
		c.Op, c.Priors = machine.OpRelease, nil
		c.Keys = slices.DeleteFunc(slices.Clone(c.Keys), func(key string) bool {
			l := own.covered[key]
			return l == nil || !l.fresh || l.cover.token != c.Token
		})
	}
	return t.release(own, c)
}

func conflict(format string, args ...any) (result machine.Result, answered bool) {
	return machine.Result{Err: wire.Errorf(wire.Conflict, format, args...)}, true
}

func (t *coveredLocks) changePrefix(above *cover, c *call) (result machine.Result, answered bool) {
	held, name := t.machine.HeldPrefix(c.Session, above.key), machine.Quote(above.key)
	switch {
	case c.Op == machine.OpTakeBack:
		return result, c.Token == above.token // it has been used
	case above.lost:
		above.releasing = false
	case !above.keeps():
	case above.releasing && c.Op == machine.OpRelease:
		return machine.Result{Err: wire.Errorf(wire.NotHolder, "lock %s has been released, and ends with the last lock beneath it", name)}, true
	case above.releasing, held.Parked && c.Op == machine.OpAcquire:
		return conflict("cannot lock %s again while it has locks beneath it, and is released or in doubt", name)
	case c.Mode == machine.Share && above.kept[machine.Exclusive] > 0:
		return conflict("cannot downgrade %s while it has an exclusive lock beneath it", name)
	case c.Mode == machine.None && !held.Reacquired:
		above.releasing = true
		return result, true
	}
	return result, false
}

// acquire grants the keys if one prefix covers them all.
func (t *coveredLocks) acquire(own *session, c *call) (result machine.Result, answered bool) {
	tx, err := t.machine.MayAcquire(own.id)
	if err != nil {
		return machine.Result{Err: err}, true
	}
	var prefix machine.HeldPrefix
	whole, again := true, ""
	for i, key := range c.Keys {
		above := t.prefixFor(own, key, tx)
		if own.covered[key] != nil {
			again = key
		}
		if above.Mode != machine.None && above.Mode < c.Mode {
			return conflict("lock %q is beneath %s, of which the session has only a share: upgrade that first", key, machine.Quote(above.Key))
		}
		if i == 0 {
			prefix = above
		}
		whole = whole && above.Mode != machine.None && above == prefix
	}
	switch {
	case !whole && again != "":
		return conflict("lock %q is held through a prefix that does not cover this request: release it first", again)
	case !whole:
		return result, false
	case c.abandoned:
		return machine.Result{Err: errCallerGone}, true
	case t.count+len(c.Keys) > machine.MaxLocks:
		return machine.Result{Err: wire.Errorf(wire.TooLarge, "cannot lock %q: the limit of %d locks beneath prefixes is reached", c.Keys[0], machine.MaxLocks)}, true
	}
	for _, key := range c.Keys {
		l := t.lockFor(own, key, prefix.Key)
		result.Granted, l.cover.token = result.Granted || l.fresh, prefix.Token
		if l.released = false; tx == "" {
			l.keep(c.Mode)
			continue
		}
		l.keep(min(l.kept, c.Mode))
		t.byTx.remove(l.tx, l)
		t.byTx.add(tx, l)
		l.tx = tx
	}
	result.Token = prefix.Token
	return result, true
}

// prefixFor is what would cover key. It drops a lock on key of which nothing is left to the session.
func (t *coveredLocks) prefixFor(own *session, key, tx string) machine.HeldPrefix {
	l := own.covered[key]
	if l != nil && (l.lost || l.cover.lost || l.kept == machine.None && (l.released || l.tx != tx)) {
		t.remove(l)
		l = nil
	}
	if l != nil {
		if held := t.machine.HeldPrefix(own.id, l.cover.key); !held.Parked {
			return held
		}
	} else if held := t.machine.Covering(own.id, key); !t.machine.Knows(own.id, key) {
		if above := own.covers[held.Key]; above == nil || !above.releasing {
			return held
		}
	}
	return machine.HeldPrefix{}
}

func (t *coveredLocks) lockFor(own *session, key, prefix string) *coveredLock {
	if l := own.covered[key]; l != nil {
		l.fresh = false
		return l
	}
	if own.covered == nil {
		own.covered, own.covers = map[string]*coveredLock{}, map[string]*cover{}
	}
	above := own.covers[prefix]
	if above == nil || above.lost {
		above = &cover{key: prefix, owner: own, locks: map[*coveredLock]struct{}{}}
		own.covers[prefix] = above
	}
	l := &coveredLock{key: key, cover: above, fresh: true}
	own.covered[key] = l
	above.locks[l] = struct{}{}
	above.kept[machine.None]++
	t.count++
	return l
}

// release leaves in c the keys that are the machine's, and the prefixes whose time has come.
func (t *coveredLocks) release(own *session, c *call) (result machine.Result, answered bool) {
	var locks []*coveredLock
	var rest []string
	for _, key := range c.Keys {
		switch l := own.covered[key]; {
		case l == nil && !t.machine.Knows(own.id, key):
			return machine.Result{Err: wire.Errorf(wire.NotHolder, "session %s does not hold lock %q", own.id, key)}, true
		case l == nil:
			rest = append(rest, key)
		case c.Mode > l.kept && !l.lost && !l.cover.lost && (l.cover.releasing || t.machine.HeldPrefix(own.id, l.cover.key).Lasting == machine.None):
			return conflict("cannot keep a share of lock %q, since %s does not outlast the transaction", key, machine.Quote(l.cover.key))
		default:
			locks = append(locks, l)
		}
	}
	var lost error
	for _, l := range locks {
		if l.lost || l.cover.lost {
			lost = wire.Errorf(wire.LockLost, "lock %q was taken from session %s, with its transaction or %s", l.key, own.id, machine.Quote(l.cover.key))
		}
		t.letGo(l, c.Mode)
		if above := l.cover; above.releasing && !above.keeps() && c.Mode == machine.None {
			above.releasing, rest = false, append(rest, above.key)
		}
	}
	if done := c.done; lost != nil && done != nil {
		c.done = func(machine.Result) { done(machine.Result{Err: lost}) }
	}
	c.Keys = rest
	return result, len(rest) == 0
}

// letGo follows the machine's rules for a lock of its own.
func (t *coveredLocks) letGo(l *coveredLock, keep machine.Mode) {
	switch l.fresh = false; {
	case l.lost, l.cover.lost, l.tx == "" && keep == machine.None:
		t.remove(l)
	case l.tx == "", l.released, keep == machine.Share:
		l.keep(keep)
	}
	l.released = true
}

func (t *coveredLocks) remove(l *coveredLock) {
	above, own := l.cover, l.cover.owner
	t.byTx.remove(l.tx, l)
	delete(own.covered, l.key)
	t.count--
	above.kept[l.kept]--
	if delete(above.locks, l); len(above.locks) == 0 && own.covers[above.key] == above {
		delete(own.covers, above.key)
	}
}

// reviewTx lets the locks of a transaction fall back, if it has ended or expired.
func (t *coveredLocks) reviewTx(id string) {
	state := t.machine.Tx(id).State
	if state != "" && state != machine.Expired {
		return
	}
	var lost []*coveredLock
	for l := range t.byTx[id] {
		if l.tx = ""; l.kept != machine.None {
			continue
		}
		if l.lost = state == machine.Expired && !l.released; l.lost {
			lost = append(lost, l)
		} else {
			t.remove(l)
		}
	}
	delete(t.byTx, id)
	tellLost(lost, "transaction "+id+" expired")
}

// reviewTxs is for a snapshot, which may hide the end of any.
func (t *coveredLocks) reviewTxs() {
	for id := range t.byTx {
		t.reviewTx(id)
	}
}

// lose is for a prefix that is lost.
func (c *cover) lose(reason string) {
	c.lost = true
	tellLost(slices.Collect(maps.Keys(c.locks)), reason)
}

// tellLost takes the locks of one session.
func tellLost(locks []*coveredLock, reason string) {
	for part := range slices.Chunk(locks, machine.KeysPerEvent) {
		own := part[0].cover.owner
		e := machine.Event{Session: own.id, Reason: reason}
		for _, l := range part {
			e.Keys, e.Token = append(e.Keys, l.key), max(e.Token, l.cover.token)
		}
		slices.Sort(e.Keys)
		own.tellLost(&e)
	}
}

func (t *coveredLocks) dropSession(own *session) {
	for _, l := range own.covered {
		t.remove(l)
	}
}
