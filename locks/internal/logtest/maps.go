package logtest

import (
	"fmt"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func versions(s scene) {
	s.here.Map("get").Fails(wire.NotFound)
	s.here.Map("delete").Fails(wire.NotFound)
	first := s.here.Map("put", `,"value":null,"version":0`).OK().Version
	s.there.Map("put", `,"value":2,"version":0`).Fails(wire.Conflict)
	second := s.there.Map("put", fmt.Sprint(`,"value":"two","version":`, first)).OK().Version
	Equal(s, s.there.Map("get").OK().JSON, fmt.Sprintf(`{"value":"two","version":%d}`, second))
	s.here.Map("delete", fmt.Sprint(`,"version":`, first)).Fails(wire.Conflict)
	s.here.Map("delete").OK()
	s.here.Map("get").Fails(wire.NotFound)
	s.rising(0, first, second, s.here.Map("put", `,"value":3`).OK().Version)
}

func patches(s scene) {
	s.here.Map("patch", `,"value":{"id":12345678901234567890,"gone":1,"in":{"a":1,"b":[1]},"no":null}`).OK()
	merged := s.there.Map("patch", `,"value":{"gone":null,"in":{"b":[2],"c":{"d":null}}}`).OK().Value
	Equal(s, string(merged), `{"id":12345678901234567890,"in":{"a":1,"b":[2],"c":{}}}`)
	half := strings.Repeat("x", 600<<10)
	s.here.Map("patch", `,"value":{"x":"`, half, `"}`).OK()
	s.here.Map("patch", `,"value":{"y":"`, half, `"}`).Fails(wire.TooLarge)
	Equal(s, string(s.here.Map("patch", `,"value":[]`).OK().Value), "[]")
}

func guardedWrites(s scene) {
	put := func(token uint64) *Call {
		return s.here.Map("put", fmt.Sprint(`,"value":1,"lock":"a","token":`, token))
	}
	token := s.ann.Lock("a").OK().Token
	put(token).OK()
	batch := s.ann.Lock("a b").OK().Token
	put(token).OK()
	put(batch).OK()
	s.here.Send("lock/force-release", `"key":"a"`).OK()
	put(batch).Fails(wire.LockLost)
	next := s.bob.Lock("a").OK().Token
	put(batch).Fails(wire.LockLost)
	put(next + 1).Fails(wire.LockLost)
	Equal(s, put(next).OK().Version, 4)
}

func pipelining(s scene) {
	var reads []*Call
	for i := range 10 {
		s.here.Map("put", fmt.Sprint(`,"value":`, i))
		reads = append(reads, s.here.Map("get"))
	}
	for i, read := range reads {
		Equal(s, string(read.OK().Value), fmt.Sprint(i))
	}
}

func restarting(s scene) {
	s.ann.Begin("doubt")
	held := s.ann.Lock("a").OK().Token
	s.ann.Claim("doubt", "k", 1).OK()
	s.ann.Tx("prepare", "doubt").OK()
	s.ann.Begin("mixed")
	s.ann.Tx("heuristic", "mixed").OK()
	s.ann.Begin("done")
	s.ann.Tx("prepare", "done").OK()
	s.ann.Tx("commit", "done").OK()
	s.ann.Begin("active")
	last := s.ann.Lock("b").OK().Token
	s.here.Send("map/put", `"map":"m","key":"kept","value":{"a":1.50}`).OK()
	s.here.Map("put", `,"value":1`).OK()
	deleted := s.here.Map("put", `,"value":2`).OK().Version
	s.here.Map("delete").OK()

	m := s.restart()
	dan := m.Session("dan")
	m.Lists("doubt:in-doubt", "mixed:heuristic")
	m.Says("heuristic", "id=mixed", "owner=ann@here")
	Equal(s, string(m.Send("map/get", `"map":"m","key":"kept"`).OK().Value), `{"a":1.50}`)
	s.rising(deleted, m.Map("put", `,"value":3,"version":0`).OK().Version)
	Equal(s, m.Send("lock/status", `"key":"a"`).OK().Holders[0].Token, held)
	dan.Begin("active")
	s.rising(last, dan.Lock("b", NoWait).OK().Token)
	dan.Claim("active", "k", 2).Fails(wire.Duplicate)
	waiter := dan.Queue("a")
	m.Send("tx/resolve", `"tx":"doubt","outcome":"rollback"`).OK()
	waiter.OK()
}

func listing(s scene) {
	for _, key := range []string{"b/2", "a", "b/1", "b/", "b/é", "c", "b/3"} {
		s.here.Send("map/put", `"map":"m","key":%q,"value":1`, key).OK()
	}
	s.here.Send("map/put", `"map":"m2","key":"b/0","value":1`).OK()
	page := s.here.Send("map/list", `"map":"m","prefix":"b/","limit":2`).OK()
	Equal(s, fmt.Sprint(page.Entries), "[{b/} {b/1}]")
	s.there.Send("map/delete", `"map":"m","key":"b/1"`).OK()
	s.there.Send("map/list", `"map":"m","cursor":%q`, page.Next).Fails(wire.Invalid, "cursor")
	page = s.there.Send("map/list", `"map":"m","prefix":"b/","limit":3,"cursor":%q`, page.Next).OK()
	Equal(s, fmt.Sprint(page.Entries)+page.Next, "[{b/2} {b/3} {b/é}]")
	Equal(s, s.there.Send("map/size", `"map":"m"`).OK().Size, 6)
	Equal(s, s.there.Send("map/list", `"map":"none"`).OK().JSON, `{"entries":[]}`)
}

func entryExpiry(s scene) {
	const ttl = 100 * time.Millisecond
	s.here.Upgraded().Send("map/put", `"map":"m","key":"long","value":1,"ttl":"1h"`).OK()
	s.here.Send("map/patch", `"map":"m","key":"long","value":2`).OK()
	expires := func(m *Member, written time.Time) {
		m.Until("the expiry", func() bool { return m.Map("get").Err() != nil })
		m.Map("get").Fails(wire.NotFound)
		Equal(s, time.Since(written) >= ttl, true)
	}
	s.there.Upgraded()
	written := time.Now()
	first := s.there.Map("put", `,"value":1,"ttl":0.1`).OK().Version
	expires(s.there, written)

	written = time.Now()
	s.rising(first, s.here.Map("put", `,"value":1,"ttl":0.1`).OK().Version)
	m := s.restart()
	expires(m, written)
	long := m.Send("map/get", `"map":"m","key":"long"`).OK()
	Equal(s, string(long.Value) == "2" && *long.TTL > 3500 && *long.TTL <= 3600, true)
	Equal(s, m.Send("map/size", `"map":"m"`).OK().Size, 1)
}

func oncePer(s scene) {
	s.here.Upgraded()
	s.there.Upgraded()
	var calls []*Call
	for _, m := range []*Member{s.here, s.there, s.here, s.there} {
		calls = append(calls, m.Send("once/claim", `"key":"job","period":"1h"`))
	}
	claims := 0
	for _, c := range calls {
		if c.OK().Claimed {
			claims++
		}
	}
	Equal(s, claims, 1)
	Equal(s, s.restart().Send("once/claim", `"key":"job","period":"1h"`).OK().Claimed, false)
}
