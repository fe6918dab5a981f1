package client

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A covering is what a Lock on a prefix has beyond one on a key. The session's mu guards it.
type covering struct {
	beneath    map[*Lock]struct{} // granted here, and not ended
	upgradedIn *Tx                // it is exclusive while that is active
	suspended  int                // by so many transactions, which may have taken it from the session
	deferred   bool               // its release is sent when beneath is empty
}

// AcquirePrefix is Acquire for every key that starts with prefix.
//
// The session's own locks beneath it are then granted and released with no call.
// They have its token and are lost with it, and beneath a share an exclusive one
// is a Conflict. Its release takes effect once they and the active transaction end.
func (s *Session) AcquirePrefix(ctx context.Context, prefix string, o LockOptions) (*Lock, error) {
	if prefix == "" {
		return nil, errorf(Invalid, "a prefix cannot be empty")
	}
	return s.acquire(ctx, s.newPrefix(prefix, !o.Share), o)
}

func (s *Session) newPrefix(prefix string, exclusive bool) *Lock {
	return &Lock{session: s, keys: []string{prefix}, exclusive: exclusive, prefix: &covering{beneath: map[*Lock]struct{}{}}}
}

// The functions below need the session's mu.

// grantLocally reports whether a prefix covers l, which the session then holds.
func (l *Lock) grantLocally() (granted bool, err error) {
	s := l.session
	if len(s.prefixes) == 0 || l.prefix != nil || len(l.keys) == 0 {
		return false, nil
	}
	var cover *Lock
	whole := true
	for i, key := range l.keys {
		above := s.covering(key)
		if above != nil {
			if err := above.admits(key, l.exclusive); err != nil {
				return false, err
			}
		}
		if i == 0 {
			cover = above
		}
		whole = whole && above != nil && above == cover
	}
	if !whole || slices.ContainsFunc(l.keys, func(key string) bool { return len(key) > wire.MaxKey || !utf8.ValidString(key) }) {
		return false, nil // the supervisor grants or refuses it
	}
	l.cover, cover.prefix.beneath[l] = cover, struct{}{}
	l.hold()
	return true, nil
}

// covering is a lost prefix above key, or else the shortest of the strongest, or nil.
func (s *Session) covering(key string) (best *Lock) {
	for n := range min(len(key), wire.MaxKey) {
		switch p := s.prefixes[key[:n+1]]; {
		case p == nil || p.released:
		case p.err != nil:
			return p
		case p.prefix.suspended == 0 && (best == nil || p.excludes() && !best.excludes()):
			best = p
		}
	}
	return best
}

func (l *Lock) excludes() bool {
	return l.exclusive || l.prefix.upgradedIn != nil && l.prefix.upgradedIn == l.session.tx
}

// admits says why key cannot be locked beneath the prefix l.
func (l *Lock) admits(key string, exclusive bool) error {
	switch {
	case l.err != nil:
		return l.err
	case l.prefix.suspended > 0:
		return errorf(Conflict, "lock %q is beneath prefix %q, which is with a transaction that has yet to end", key, l.keys[0])
	case exclusive && !l.excludes():
		return errorf(Conflict, "lock %q is beneath prefix %q, of which the session has only a share: upgrade that first", key, l.keys[0])
	}
	return nil
}

// mayDowngrade keeps a lock from being stronger than its prefix, or outlasting it.
func (l *Lock) mayDowngrade() error {
	if l.cover != nil && l.tx != nil && (l.cover.tx != nil || l.cover.released) {
		return errorf(Conflict, "cannot keep a share of lock %q, since prefix %q does not outlast the transaction", l.keys[0], l.cover.keys[0])
	}
	if l.prefix != nil {
		for beneath := range l.prefix.beneath {
			if beneath.exclusive {
				return errorf(Conflict, "cannot downgrade prefix %q while lock %q is exclusive", l.keys[0], beneath.keys[0])
			}
		}
	}
	return nil
}

// uncover ends a lock that was granted here. It returns the release of the prefix, if that waited for it.
func (l *Lock) uncover() *request {
	l.released = true
	l.forget()
	above := l.cover.prefix
	if delete(above.beneath, l); !above.deferred || len(above.beneath) > 0 {
		return nil
	}
	above.deferred = false
	return l.cover.releaseUnwatched()
}

// suspendPrefixes comes before a request that may end the active transaction, or park it with them.
func (tx *Tx) suspendPrefixes() {
	if s := tx.session; s.tx == tx && tx.prefixes == nil {
		for _, l := range s.prefixes {
			l.prefix.suspended++
			tx.prefixes = append(tx.prefixes, l)
		}
	}
}

func (tx *Tx) resumePrefixes() {
	for _, l := range tx.prefixes {
		l.prefix.suspended--
	}
	tx.prefixes = nil
}
