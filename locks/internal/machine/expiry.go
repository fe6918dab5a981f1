package machine

// An Expiry is an entry's time to live. The machine only keeps it: a member times
// it, and proposes OpExpireEntry. It never changes.
type Expiry struct {
	Since uint64 // the version that the entry got with it
	TTL   uint64 // in milliseconds
	Began int64  // the writer's wall clock, in Unix milliseconds
}

// expiryAfter is that of an entry that c takes from old to version.
func expiryAfter(c *Command, old Entry, version uint64) *Expiry {
	switch {
	case c.TTL > 0:
		return &Expiry{Since: version, TTL: c.TTL, Began: c.Time}
	case c.Op == OpPatch || c.Flags.Has(patchResult):
		return old.Expiry
	}
	return nil
}

func (m *Machine) tellExpiry(e Entry, before, now *Expiry) {
	if now != before {
		m.tellAll(Event{Kind: ExpiryChanged, Name: e.Map, Keys: []string{e.Key}, Expiry: now})
	}
}

// rank puts r, which is joining, after all members.
func (m *Machine) rank(r *run) {
	if m.version < 2 || m.members[r.member] == r {
		return
	}
	for _, other := range m.members {
		r.rank = max(r.rank, other.rank+1)
	}
}

// TimesEntries reports whether it falls to this run to expire entries. In a cluster
// that is the eldest member, since no other has seen more of them being written.
func (m *Machine) TimesEntries(id RunID) bool {
	r := m.runs[id]
	if r == nil || r.ended() {
		return false
	}
	for _, other := range m.members {
		if !other.ended() && (other.rank < r.rank || other.rank == r.rank && other.member < r.member) {
			return false
		}
	}
	return true
}
