package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// Map is a durable map of JSON values that all members share.
type Map struct {
	client *Client
	name   string
	ttl    *time.Duration
}

// Map refers to a map by name. It exists once it has an entry.
func (c *Client) Map(name string) *Map { return &Map{client: c, name: name} }

// WithTTL returns the map with a Put and Patch whose entry is deleted after ttl.
// Without it a Put makes the entry permanent, and a Patch keeps its deadline.
func (m *Map) WithTTL(ttl time.Duration) *Map { return &Map{m.client, m.name, &ttl} }

// Entry is a map's value for one key.
type Entry struct {
	Value   json.RawMessage
	Version uint64
	Key     string
	// TTL is the time that it has left, and zero only if it is permanent.
	TTL time.Duration
}

type entryReply struct {
	Key     string
	Value   json.RawMessage
	Version uint64
	TTL     *seconds
}

func (r entryReply) entry() Entry {
	e := Entry{Key: r.Key, Value: r.Value, Version: r.Version}
	if r.TTL != nil {
		e.TTL = max(r.TTL.duration(), 1)
	}
	return e
}

// Guard is a condition that a write must meet.
type Guard struct {
	version *uint64
	lock    *string
	token   uint64
}

// IfVersion fails a write with Conflict unless the entry has that version.
// Zero means that there must be no entry.
func IfVersion(version uint64) Guard { return Guard{version: &version} }

// IfHeld fails a write unless lock is still held under token.
func IfHeld(lock string, token uint64) Guard { return Guard{lock: &lock, token: token} }

// Get fails with NotFound if there is no entry.
func (m *Map) Get(ctx context.Context, key string) (Entry, error) {
	return m.fetch(ctx, key, m.request("map/get", key, nil))
}

// Put stores value as encoding/json writes it.
func (m *Map) Put(ctx context.Context, key string, value any, guards ...Guard) (Entry, error) {
	return m.write(ctx, "map/put", key, value, guards)
}

// Patch applies a JSON merge patch (RFC 7386), and returns the merged entry.
func (m *Map) Patch(ctx context.Context, key string, patch any, guards ...Guard) (Entry, error) {
	return m.write(ctx, "map/patch", key, patch, guards)
}

// Delete removes an entry.
func (m *Map) Delete(ctx context.Context, key string, guards ...Guard) error {
	return m.client.link.call(ctx, m.request("map/delete", key, guards))
}

// Size counts the keys.
func (m *Map) Size(ctx context.Context) (int, error) {
	reply, err := fetch[struct{ Size int }](ctx, m.client.link, newRequest("map/size").text("map", m.name))
	return reply.Size, err
}

// List yields in order the entries whose keys start with prefix, and ends after
// an error. It reads a page at a time, so it may miss what changes meanwhile.
func (m *Map) List(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for cursor, more := "", true; more; {
			page, err := fetch[struct {
				Entries []entryReply
				Next    string
			}](ctx, m.client.link, newRequest("map/list").text("map", m.name).text("prefix", prefix).text("cursor", cursor))
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, listed := range page.Entries {
				if !yield(listed.entry(), nil) {
					return
				}
			}
			cursor, more = page.Next, page.Next != ""
		}
	}
}

func (m *Map) write(ctx context.Context, op, key string, value any, guards []Guard) (Entry, error) {
	r := m.request(op, key, guards).value("value", value)
	if m.ttl != nil {
		r.text("ttl", m.ttl.String())
	}
	return m.fetch(ctx, key, r)
}

func (m *Map) fetch(ctx context.Context, key string, r *request) (Entry, error) {
	reply, err := fetch[entryReply](ctx, m.client.link, r)
	if err == nil {
		reply.Key = key
	}
	return reply.entry(), err
}

func (m *Map) request(op, key string, guards []Guard) *request {
	r := newRequest(op).text("map", m.name).text("key", key)
	versions, locks := 0, 0
	for _, g := range guards {
		if g.version != nil {
			r.number("version", *g.version)
			versions++
		}
		if g.lock != nil {
			r.text("lock", *g.lock).number("token", g.token)
			locks++
		}
	}
	if versions > 1 || locks > 1 {
		r.err = errorf(Invalid, "a write takes at most one guard of each kind")
	}
	return r
}
