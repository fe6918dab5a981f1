package machine

// A share names one of several holds on a key. Its token is good for it alone,
// since only an exclusive hold has a span.
type share struct {
	key   string
	token uint64
}

func (h *hold) share() share { return share{h.key, h.token} }

func (t *holdTable) sharers(key string) int { return len(t.shared[key]) }

// withToken is the hold on key that token is good for, or nil.
func (m *Machine) withToken(key string, token uint64) *hold {
	if h := m.holds.sole.get(key); h != nil && token <= h.token && h.token-token <= uint64(h.span) {
		return h
	}
	return m.holds.byToken[share{key, token}]
}

func (t *holdTable) setToken(h *hold, token uint64) {
	h.preserve()
	if t.shared[h.key] != nil {
		delete(t.byToken, h.share())
		t.byToken[share{h.key, token}] = h
	}
	h.token = token
}

// guarding is withToken for a write, which the token of a prefix above key guards too.
func (m *Machine) guarding(key string, token uint64) *hold {
	if h := m.withToken(key, token); h != nil {
		return h
	}
	for above := range m.holds.index.above(key) {
		if h := m.withToken(above, token); h != nil {
			return h
		}
	}
	return nil
}
