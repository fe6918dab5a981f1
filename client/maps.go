package client

import (
	"context"
	"encoding/json"
)

// Map is a durable map of JSON values that all members share.
type Map struct {
	client *Client
	name   string
}

// Map refers to a map by name. It exists once it has an entry.
func (c *Client) Map(name string) *Map { return &Map{c, name} }

// Entry is a map's value for one key.
type Entry struct {
	Value   json.RawMessage
	Version uint64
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
	return fetch[Entry](ctx, m.client.link, m.request("map/get", key, nil))
}

// Put stores value as encoding/json writes it.
func (m *Map) Put(ctx context.Context, key string, value any, guards ...Guard) (Entry, error) {
	return fetch[Entry](ctx, m.client.link, m.request("map/put", key, guards).value("value", value))
}

// Patch applies a JSON merge patch (RFC 7386), and returns the merged entry.
func (m *Map) Patch(ctx context.Context, key string, patch any, guards ...Guard) (Entry, error) {
	return fetch[Entry](ctx, m.client.link, m.request("map/patch", key, guards).value("value", patch))
}

// Delete removes an entry.
func (m *Map) Delete(ctx context.Context, key string, guards ...Guard) error {
	return m.client.link.call(ctx, m.request("map/delete", key, guards))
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
