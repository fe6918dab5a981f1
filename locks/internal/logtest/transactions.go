package logtest

import (
	"fmt"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func transactionScope(s scene) {
	s.ann.Lock("upgraded twice untouched", Share).OK()
	s.ann.Begin("t")
	s.ann.Op("tx/begin").Fails(wire.Conflict)
	s.bob.Op("tx/begin", `,"id":"t"`).Fails(wire.Duplicate)
	s.ann.Lock("upgraded twice released kept forgotten").OK()
	s.ann.Unlock("upgraded twice released untouched").OK()
	s.ann.Unlock("twice").OK()
	s.ann.Unlock("kept", KeepShare).OK()
	s.ann.Lock("forgotten", Share).OK()
	s.here.Shows("untouched", "")
	after := map[string]string{"upgraded": "ann:share", "twice": "", "released": "", "kept": "ann:share", "forgotten": ""}
	for key := range after {
		s.here.Shows(key, "ann:exclusive")
	}
	s.ann.Tx("commit", "t").OK()
	for key, want := range after {
		s.here.Shows(key, want)
	}
	s.ann.Tx("commit", "t").Fails(wire.NotFound)
}

func expiry(s scene) {
	_, changed := s.here.Unsettled()
	// A stalled machine may let the time pass before the lock is taken: then try again.
	for round := 0; len(s.here.Said("lock_lost", `"key":"a"`)) == 0; round++ {
		s.ann.Unlock("a")
		s.ann.Tx("forget", "t")
		s.ann.Op("tx/begin", fmt.Sprintf(`,"id":"t","timeout":"%dms"`, 20<<round))
		s.ann.Claim("t", "k", 1)
		_ = s.ann.Lock("a").Err()
		s.here.Lists("t:expired")
		s.ann.Tx("commit", "t").Fails(wire.LockLost, "timeout")
	}
	<-changed
	s.here.Says("transaction is expired", "id=t", "age=", "owner=ann@here")
	s.here.Says("transaction t parked")
	s.bob.Begin("u")
	s.bob.Lock("a", NoWait).OK()
	s.bob.Claim("u", "k", 2).OK()
	s.ann.Unlock("a").Fails(wire.LockLost)
	s.ann.Tx("rollback", "t").OK()
	s.here.Lists()
}

// A lock granted after the expiry would outlast the rollback that is meant to free it.
func lockAfterExpiry(s scene) {
	for _, learn := range []func(){
		func() { s.ann.Tx("rollback", "t").OK() },
		func() { s.ann.Tx("commit", "t").Fails(wire.LockLost) },
		func() { s.ann.Begin("next") },
		func() {
			s.there.Send("tx/resolve", `"tx":"t","outcome":"rollback"`).OK()
			s.here.Lists()
			s.ann.Lock("a").Fails(wire.LockLost)
			s.ann.Tx("rollback", "t").Fails(wire.NotFound)
		},
	} {
		s.ann.Begin("t", `,"timeout":"1ms"`)
		s.here.Lists("t:expired")
		s.ann.Lock("a").Fails(wire.LockLost, `"t"`)
		learn()
		s.ann.Lock("a").OK()
		s.ann.Unlock("a").OK()
		_ = s.ann.Tx("rollback", "t").Err()
		_ = s.ann.Tx("rollback", "next").Err()
	}
}

func inDoubt(s scene) {
	s.ann.Lock("own").OK()
	s.ann.Begin("t")
	s.ann.Lock("a").OK()
	s.ann.Claim("t", "k", 1).OK()
	s.there.Send("tx/resolve", `"tx":"t","outcome":"rollback"`).Fails(wire.Conflict, "active")
	s.ann.Tx("prepare", "t").OK()
	s.ann.Tx("prepare", "t").OK()
	s.ann.Op("session/close").OK()

	s.bob.Begin("u")
	s.bob.Lock("own", NoWait).OK()
	s.bob.Lock("a", NoWait).Fails(wire.Locked, `in-doubt transaction "t"`)
	s.bob.Claim("u", "k", 2).Fails(wire.Duplicate)
	s.there.Send("lock/force-release", `"key":"a"`).Fails(wire.Conflict, "tx resolve")
	waiter := s.bob.Queue("a")
	s.there.Tx("commit", "t").OK()
	waiter.OK()
	s.bob.Claim("u", "k", 2).OK()
	s.here.Lists()
}

func handingBack(s scene) {
	s.ann.Lock("a", Share).OK()
	s.ann.Begin("t")
	s.ann.Lock("a b c").OK()
	s.ann.Tx("prepare", "t").OK()
	s.ann.Unlock("b").OK()
	s.ann.Unlock("c", KeepShare).OK()
	s.here.Shows("b", "ann:exclusive")
	s.there.Tx("commit", "t").OK()
	s.there.Shows("a", "ann:share")
	s.there.Shows("b", "")
	s.there.Shows("c", "ann:share")
	s.ann.Unlock("a c").OK()
}

func heuristic(s scene) {
	s.ann.Begin("doubt")
	s.ann.Tx("prepare", "doubt").OK()
	s.ann.Begin("mixed")
	s.ann.Lock("a").OK()
	s.ann.Tx("prepare", "mixed").OK()
	s.there.Tx("heuristic", "mixed").OK()
	s.ann.Begin("busy")
	s.here.Lists("doubt:in-doubt", "mixed:heuristic")
	s.here.Says("transaction is heuristic", "id=mixed")
	Equal(s, strings.Count(s.here.Send("tx/list", "").OK().JSON, `"owner":"ann@here"`), 3)
	s.there.Tx("commit", "mixed").Fails(wire.Conflict, "heuristic")
	s.there.Shows("a", "ann:exclusive")
	s.there.Send("tx/resolve", `"tx":"mixed","outcome":"commit"`).OK()
	s.there.Tx("forget", "doubt").OK()
	s.there.Shows("a", "")
	s.here.Lists()
}

func outcomes(s scene) {
	for verb, outcome := range map[string]string{"commit": "finished", "rollback": "finished", "prepare": "parked", "heuristic": "parked"} {
		s.ann.Begin(verb)
		s.ann.Tx(verb, verb).OK()
		_ = s.ann.Tx("forget", verb).Err() // only the parked are still there
		Equal(s, fmt.Sprint(s.here.Said("transaction "+verb+" ")), "[transaction "+verb+" "+outcome+"\n]")
	}
	idle, busy := s.here.Session("idle", `,"interactive":true`), s.here.Session("busy", `,"interactive":true`)
	busy.Begin("cut")
	busy.Op("tx/begin", `,"id":"never"`).Fails(wire.Conflict)
	idle.Op("session/close").OK()
	busy.Op("session/close").OK()
	for _, line := range []string{"transaction never parked", "transaction cut lost", idle.ID + " finished", busy.ID + " lost"} {
		Equal(s, len(s.here.Said(line)), 1)
	}

	s.here.Drain()
	s.ann.Op("tx/begin").Fails(wire.Suspended)
	s.ann.Begin("late", `,"under_way":true`)
	s.ann.Tx("prepare", "late").OK()
	s.ann.Tx("commit", "late").OK()
	s.here.Send("session/open", `"interactive":true`).Fails(wire.Suspended)
	s.here.Session("plain").Lock("a").OK()
}

func uniqueIndex(s scene) {
	s.ann.Begin("t")
	s.bob.Begin("u")
	s.ann.Claim("t", "old", 1).OK()
	s.ann.Claim("t", "old", 1).OK()
	s.ann.Claim("t", "old", 3).Fails(wire.Duplicate)
	s.bob.Claim("u", "old", 2).Fails(wire.Duplicate, `"t"`)
	s.bob.Claim("u", "other", 1).Fails(wire.Conflict)
	s.ann.Claim("t", "new", 1).OK()
	s.bob.Claim("u", "old", 2).OK()
	s.ann.Claim("t", "old", 1).Fails(wire.Duplicate)
	s.bob.Claim("u", "new", 2).Fails(wire.Duplicate) // the failed claim freed nothing
	s.ann.Send("index/release", `"tx":"t","index":"i","key":"old"`).Fails(wire.NotHolder)
	s.bob.Send("index/release", `"tx":"u","index":"i","record":"2"`).OK()
	s.ann.Claim("t", "old", 3).OK()
	s.ann.Tx("rollback", "t").OK()
	s.bob.Claim("u", "new", 1).OK()
}

func onePhase(s scene) {
	const mark, other = `"one_phase":{"postgres":"7","xid":"800"}`, `"one_phase":{"postgres":"7","xid":"801"}`
	s.here.Upgraded()
	for _, id := range []string{"marked", "mixed"} {
		s.ann.Begin(id)
		s.ann.Lock(id).OK()
		s.here.Send("tx/commit", `"tx":%q,%s`, id, mark).Fails(wire.Conflict)
		s.here.Send("tx/prepare", `"tx":%q,%s`, id, mark).OK()
	}
	s.ann.Tx("prepare", "marked").Fails(wire.Conflict)
	s.ann.Tx("heuristic", "mixed").OK()
	s.ann.Begin("plain")
	s.ann.Tx("prepare", "plain").OK()
	s.here.Send("tx/prepare", `"tx":"plain",%s`, mark).Fails(wire.Conflict)

	m := s.restart()
	Equal(s, strings.Count(m.Send("tx/list", "").OK().JSON, mark), 1)
	for _, wrong := range []string{`"plain",` + mark, `"mixed",` + mark, `"marked",` + other} {
		m.Send("tx/rollback", `"tx":%s`, wrong).Fails(wire.Conflict, "one_phase")
	}
	m.Send("tx/commit", `"tx":"marked",%s`, mark).OK()
	m.Session("dan").Lock("marked", NoWait).OK()
}
