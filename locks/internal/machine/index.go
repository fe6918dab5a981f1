package machine

import (
	"cmp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Claim reserves a key of a unique index for a record.
type Claim struct {
	Index  string `json:"index"`
	Key    string `json:"key"`
	Record string `json:"record"`
}

type claim struct {
	Claim
	tx *tx
}

func (m *Machine) changeIndex(c *Command) error {
	t, err := m.findTx(c)
	switch {
	case err != nil:
		return err
	case t.State == Expired:
		return t.lockLost()
	case t.State != Active:
		return wire.Errorf(wire.Conflict, "transaction %q is %s, so its claims cannot change", t.ID, t.State)
	case c.Op == OpClaim:
		return m.claim(t, Claim{c.Name, c.Key, c.Record})
	}
	return m.unclaim(t, Claim{c.Name, c.Key, c.Record})
}

func (m *Machine) claim(t *tx, want Claim) error {
	taken, old := m.byKey[name{want.Index, want.Key}], m.byRecord[name{want.Index, want.Record}]
	switch {
	case taken != nil && (taken.tx != t || taken != old):
		return wire.Errorf(wire.Duplicate, "key %q of index %q is claimed for record %q by transaction %q",
			want.Key, want.Index, taken.Record, taken.tx.ID)
	case old != nil && old.tx != t:
		return wire.Errorf(wire.Conflict, "record %q has key %q of index %q in transaction %q",
			want.Record, old.Key, want.Index, old.tx.ID)
	case old != nil:
		m.dropClaim(old)
	case len(m.byKey) >= MaxClaims:
		return wire.Errorf(wire.TooLarge, "cannot claim %q: the limit of %d claims is reached", want.Key, MaxClaims)
	}
	m.addClaim(t, want)
	return nil
}

// unclaim frees the claim that has the key, the record or both, as given.
func (m *Machine) unclaim(t *tx, want Claim) error {
	found := m.byKey[name{want.Index, want.Key}]
	if want.Key == "" {
		found = m.byRecord[name{want.Index, want.Record}]
	}
	switch {
	case found != nil && found.tx != t:
		return wire.Errorf(wire.NotHolder, "key %q of index %q is claimed by transaction %q", found.Key, want.Index, found.tx.ID)
	case found == nil || want.Record != "" && found.Record != want.Record:
		return wire.Errorf(wire.NotFound, "transaction %q has no such claim in index %q", t.ID, want.Index)
	}
	m.dropClaim(found)
	return nil
}

func (m *Machine) addClaim(t *tx, want Claim) {
	c := &claim{want, t}
	if t.claims == nil {
		t.claims = map[*claim]struct{}{}
	}
	t.claims[c] = struct{}{}
	m.byKey[name{c.Index, c.Key}], m.byRecord[name{c.Index, c.Record}] = c, c
}

func (m *Machine) dropClaim(c *claim) {
	delete(c.tx.claims, c)
	delete(m.byKey, name{c.Index, c.Key})
	delete(m.byRecord, name{c.Index, c.Record})
}

func (m *Machine) dropClaims(t *tx) {
	for c := range t.claims {
		m.dropClaim(c)
	}
}

func (t *tx) sortedClaims() []Claim { return sortClaims(keysOf(t.claims)) }

// sortClaims needs no lock, since a claim never changes.
func sortClaims(claimed []*claim) []Claim {
	claims := slices.Grow([]Claim(nil), len(claimed))
	for _, c := range claimed {
		claims = append(claims, c.Claim)
	}
	slices.SortFunc(claims, func(a, b Claim) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Key, b.Key)) })
	return claims
}
