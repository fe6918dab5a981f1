package client

import (
	"context"
	"maps"
	"time"
)

// AdoptedSession is a durable session that an earlier app has left.
type AdoptedSession struct {
	*Session
	Name, Tenant string
	// Locks has one Lock for each key that it holds, under a new token.
	Locks map[string]*Lock
}

// Prefixes is Locks for the prefixes that the session holds now.
func (s AdoptedSession) Prefixes() map[string]*Lock {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.prefixes)
}

// AdoptSessions takes over the durable sessions that this member has inherited
// and no client has: those of one name, or all if name is empty. They come
// oldest first. If ctx ends first, the next call returns them.
func (c *Client) AdoptSessions(ctx context.Context, name string) ([]AdoptedSession, error) {
	if err := c.link.call(ctx, newRequest("session/adopt").text("name", name).then(decoding(c.adopted))); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var taken, others []AdoptedSession
	for _, s := range c.unclaimed {
		if name == "" || s.Name == name {
			taken = append(taken, s)
		} else {
			others = append(others, s)
		}
	}
	c.unclaimed = others
	return taken, nil
}

type adoptedSession struct {
	Session, Name, Tenant string
	TTL                   seconds
	Locks                 []struct {
		Key, Prefix, Mode string
		Token             uint64
	}
}

func (c *Client) adopted(reply struct{ Sessions []adoptedSession }) {
	for _, l := range reply.Sessions {
		if old := c.session(l.Session); old != nil {
			old.end(errorf(NotFound, "session %s has been adopted anew", l.Session))
		}
		s := c.inherit(l)
		c.mu.Lock()
		c.sessions[s.id], c.unclaimed = s.Session, append(c.unclaimed, s)
		c.mu.Unlock()
	}
}

func (c *Client) inherit(l adoptedSession) AdoptedSession {
	s := AdoptedSession{c.newSession(), l.Name, l.Tenant, make(map[string]*Lock, len(l.Locks))}
	s.id = l.Session
	for _, held := range l.Locks {
		if held.Prefix != "" {
			lock := s.newPrefix(held.Prefix, held.Mode == "exclusive")
			// A transaction in doubt may have it, so the supervisor decides what it covers.
			lock.token, lock.prefix.suspended, s.prefixes[held.Prefix] = held.Token, 1, lock
			continue
		}
		lock := &Lock{session: s.Session, keys: []string{held.Key}, token: held.Token, exclusive: held.Mode == "exclusive"}
		s.Locks[held.Key], s.held[held.Key] = lock, lock
	}
	if l.TTL > 0 {
		go s.keepAlive(max(l.TTL.duration()/4, time.Millisecond))
	}
	return s
}

// Exclusive reports whether the lock is more than a share.
func (l *Lock) Exclusive() bool {
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	return l.exclusive
}
