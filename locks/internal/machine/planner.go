package machine

import "cmp"

// MayStore is false if applying c next surely makes no durable change. It is quick.
func (m *Machine) MayStore(c *Command) bool {
	switch c.Op {
	case OpPut, OpPatch, OpDelete, OpExpireEntry, OpPrepare, OpHeuristic, OpRestore:
		return true
	case OpCommit, OpRollback, OpForget:
		t := m.txs[c.Tx]
		return t != nil && t.State.parked()
	}
	return false
}

// A Planner plans several commands before the first is applied, so that their
// changes can be stored together. It only reads the machine, to which nothing may
// be applied meanwhile.
//
// It follows map writes exactly. Of other commands it notes only what they may
// affect, and declines a durable command that depends on any of that.
type Planner struct {
	m       *Machine
	planned int

	maps   *Machine      // has the entries in copied, as the planned writes leave them
	copied map[name]bool // from m

	sessions map[string]bool // whose holds or transaction may have changed
	moved    map[string]bool // transactions that may have been parked or settled
	anything bool            // may have changed
}

// NewPlanner starts from the present state.
func (m *Machine) NewPlanner() *Planner {
	return &Planner{m: m, copied: map[name]bool{}, sessions: map[string]bool{}, moved: map[string]bool{}}
}

// CanPlan reports whether the durable change of c is known before the commands
// planned so far are applied. That of the first always is.
func (p *Planner) CanPlan(c *Command) bool {
	if p.planned == 0 {
		return true
	}
	switch c.Op {
	case OpPut, OpPatch, OpDelete, OpExpireEntry:
		for _, guard := range c.guards() {
			if h := p.m.guarding(guard.Key, guard.Token); h == nil || !p.unaffected(h.session) {
				return false
			}
		}
		return !p.anything
	case OpPrepare, OpHeuristic:
		t := p.m.txs[c.Tx]
		return t != nil && t.holder != nil && p.unaffected(t.holder) && len(p.m.unsettled)+p.planned < MaxParked
	case OpCommit, OpRollback, OpForget:
		return !p.anything && !p.moved[c.Tx]
	case OpRestore:
		return false
	}
	return true
}

// unaffected excludes a session that waits: anybody's command may end the wait.
func (p *Planner) unaffected(s *session) bool {
	return !p.anything && !p.sessions[s.id] && s.wait == nil
}

// Plan returns the command to apply in place of c, and its durable change or nil.
// A patch becomes a put of its result, so that it is computed only here.
func (p *Planner) Plan(c *Command) (*Command, *Change) {
	p.planned++
	switch c.Op {
	case OpPut, OpPatch, OpDelete, OpExpireEntry:
		return p.planWrite(c)
	case OpPrepare, OpCommit, OpRollback, OpHeuristic, OpForget:
		p.moved[c.Tx] = true
		p.affectOwner(c.Tx)
		return c, p.m.Plan(c)
	case OpExpireTx, OpClaim, OpUnclaim:
		p.affectOwner(c.Tx)
	case OpOpenSession, OpCloseSession, OpBegin, OpAcquire, OpRelease, OpCancel, OpTakeBack, OpExpireLock:
		p.sessions[c.Session] = true
	case OpVoid, OpInvalidate:
	case OpRestore:
		p.anything = true
		return c, p.m.Plan(c)
	default:
		p.anything = true
	}
	return c, nil
}

// affectOwner may miss a transaction that has yet to begin: OpBegin has marked its session.
func (p *Planner) affectOwner(tx string) {
	if t := p.m.txs[tx]; t != nil {
		p.sessions[t.Session] = true
	}
}

func (p *Planner) planWrite(c *Command) (*Command, *Change) {
	old := p.entry(c.Name, c.Key)
	if c.Op == OpPatch {
		if value, err := patched(cmp.Or(old.Value, "null"), c.Value); err == nil {
			c = new(*c)
			c.Op, c.Value, c.Flags = OpPut, value, c.Flags|patchResult
		}
	}
	change := p.maps.Plan(c)
	if change != nil {
		p.maps.write(c)
	}
	return c, change
}

// entry readies p.maps for a write to one key. It must be given all that
// nextEntry reads, or a write would be stored and then refused.
func (p *Planner) entry(mapName, key string) Entry {
	if p.maps == nil {
		p.maps = &Machine{version: p.m.version, holds: p.m.holds, versionFloor: p.m.versionFloor, entries: newEntryTree()}
		p.maps.entries.size = p.m.entries.size // of all, though it has few
	}
	if at := (name{mapName, key}); !p.copied[at] {
		p.copied[at] = true
		if e, found := p.m.entries.get(mapName, key); found {
			p.maps.entries.tree.ReplaceOrInsert(e)
		}
	}
	e, _ := p.maps.entries.get(mapName, key)
	return e
}
