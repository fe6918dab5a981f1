package logtest

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func sharesAndExclusives(s scene) {
	s.rising(0, s.ann.Lock("a", Share).OK().Token, s.bob.Lock("a", Share).OK().Token, s.ann.Lock("b").OK().Token)
	s.cat.Lock("a", NoWait).Fails(wire.Locked)
	s.bob.Lock("b", Share, NoWait).Fails(wire.Locked, "ann", "here")
	s.bob.Unlock("b").Fails(wire.NotHolder)
	s.bob.Unlock("a b").Fails(wire.NotHolder)
	s.here.Shows("a", "ann:share bob:share")
	s.here.Shows("b", "ann:exclusive")
	Equal(s, s.ann.Unlock("a b").OK().JSON, "{}")
	s.there.Shows("b", "")
}

func reacquiring(s scene) {
	shared := s.ann.Lock("a", Share).OK().Token
	Equal(s, s.ann.Lock("a", Share).OK().Token, shared)
	exclusive := s.ann.Lock("a").OK().Token
	s.rising(shared, exclusive)
	reader := s.bob.Queue("a", Share)
	Equal(s, s.ann.Lock("a", Share).OK().Token, exclusive)
	reader.OK()
	s.bob.Unlock("a").OK()
	s.ann.Lock("a").OK()
	s.ann.Unlock("a", KeepShare).OK()
	s.here.Shows("a", "ann:share")
	s.ann.Unlock("a").OK()
	s.here.Shows("a", "")
}

func fairQueue(s scene) {
	s.ann.Lock("a", Share).OK()
	writer, reader, second := s.bob.Queue("a"), s.cat.Queue("a", Share), s.here.Session("dan").Queue("a", Share)
	s.here.Shows("a", "ann:share < bob:exclusive cat:share dan:share")
	s.ann.Unlock("a").OK()
	token := writer.OK().Token
	s.here.Shows("a", "bob:exclusive < cat:share dan:share")
	s.cat.Lock("b").Fails(wire.Conflict, "waiting")
	s.bob.Op("session/close").OK()
	s.rising(token, reader.OK().Token, second.OK().Token)
}

func upgradeFirst(s scene) {
	s.ann.Lock("a", Share).OK()
	s.bob.Lock("a", Share).OK()
	s.cat.Queue("a")
	upgrade := s.ann.Queue("a")
	s.bob.Unlock("a").OK()
	upgrade.OK()
	s.here.Shows("a", "ann:exclusive < cat:exclusive")
}

func twoUpgrades(s scene) {
	s.ann.Lock("a", Share).OK()
	s.bob.Lock("a", Share).OK()
	upgrade := s.ann.Queue("a")
	s.bob.Lock("a").Fails(wire.Deadlock)
	s.here.Shows("a", "ann:share bob:share < ann:exclusive")
	s.bob.Unlock("a").OK()
	upgrade.OK()
}

func namedCycle(s scene) {
	s.ann.Lock("a").OK()
	s.bob.Lock("b").OK()
	s.cat.Lock("c").OK()
	s.ann.Queue("b")
	s.bob.Queue("c")
	s.cat.Lock("a").Fails(wire.Deadlock, fmt.Sprintf(`("cat") would wait for "a" held by session %s ("ann"), which waits for "b"`, s.ann.ID), `"bob"`, `"c"`)
	s.here.Shows("a", "ann:exclusive")
}

func batches(s scene) {
	s.ann.Lock("b").OK()
	s.bob.Lock("a b", NoWait).Fails(wire.Locked, `"b"`)
	s.there.Shows("a", "")
	batch := s.bob.Queue("a b a")
	s.cat.Lock("a", NoWait).Fails(wire.Locked, "bob")
	s.ann.Unlock("b").OK()
	Equal(s, batch.OK().Token, s.bob.Lock("a").OK().Token)
	s.there.Shows("b", "bob:exclusive")
}

func batchAndOrderedLocking(s scene) {
	s.ann.Lock("a").OK()
	batch := s.bob.Queue("a b")
	s.ann.Lock("b").OK()
	s.ann.Unlock("a b").OK()
	batch.OK()
}

func givingUp(s scene) {
	s.ann.Lock("a").OK()
	s.bob.Lock("a", `,"wait":"10ms"`).Fails(wire.Timeout, "ann")

	cancelled := s.bob.Queue("a", `,"wait":-1`)
	s.bob.Op("lock/cancel", keyField("other")).OK()
	s.there.Shows("a", "ann:exclusive < bob:exclusive")
	s.bob.Op("lock/cancel", keyField("a")).OK()
	cancelled.Fails(wire.Timeout)
	s.bob.Op("lock/cancel", keyField("a")).OK()

	closed := s.bob.Queue("a")
	closed.Cancel()
	closed.Fails(wire.Timeout)

	ended := s.bob.Queue("a")
	s.bob.Op("session/close").OK()
	ended.Fails(wire.NotFound)

	s.ann.Unlock("a").OK()
	s.here.Shows("a", "")
}

func takingBack(s scene) {
	token := s.ann.Lock("a", Share).OK().Token
	s.ann.Begin("t")
	unheard := s.ann.Lock("a b")
	unheard.OK()
	unheard.Cancel()
	s.here.Shows("a", "ann:share")
	s.here.Shows("b", "")
	Equal(s, s.ann.Lock("a", Share).OK().Token, token)

	// A session that has asked again knows of its lock.
	unheard = s.cat.Lock("c")
	s.cat.Lock("c").OK()
	unheard.Cancel()
	s.here.Shows("c", "cat:exclusive")
}

func cancelRace(s scene) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 1000 {
		s.ann.Lock("a", NoWait).OK()
		var releasing sync.WaitGroup
		releasing.Go(func() { s.ann.Unlock("a") })
		acquire := s.bob.Lock("a")
		for range random.IntN(4) {
			runtime.Gosched()
		}
		if round%2 == 0 {
			acquire.Cancel()
			_ = acquire.Err() // whatever it says, nobody hears it
		} else if s.bob.Op("lock/cancel", keyField("a")); acquire.Err() == nil {
			s.bob.Unlock("a").OK()
		}
		releasing.Wait()
		s.there.Shows("a", "")
	}
}

func poolTimeout(s scene) {
	s.cat.Lock("kept", `,"pool":"endless"`).OK()
	s.cat.Lock("long", `,"pool":"unknown"`).OK()
	s.ann.Begin("t")
	token := s.ann.Lock("a", `,"pool":"quick"`).OK().Token
	s.rising(token, s.bob.Lock("a").OK().Token)
	s.here.Says("broadcast lock_lost", s.ann.ID, `"key":"a"`, fmt.Sprint(token), "quick")
	s.ann.Unlock("a").Fails(wire.LockLost)
	s.cat.Unlock("a").Fails(wire.NotHolder)
	s.here.Shows("a", "bob:exclusive")
	s.ann.Tx("prepare", "t").Fails(wire.LockLost)
	s.ann.Tx("commit", "t").Fails(wire.LockLost)
	s.ann.Tx("rollback", "t").OK()
	s.cat.Unlock("kept long").OK()

	s.ann.Lock("b", `,"pool":"quick"`).OK()
	s.here.Says("lock_lost", `"key":"b"`)
}

func forcedRelease(s scene) {
	s.ann.Lock("a", Share).OK()
	s.ann.Begin("t")
	s.bob.Lock("a", Share).OK()
	waiter := s.cat.Queue("a")
	s.there.Send("lock/force-release", `"key":"a"`).OK()
	waiter.OK()
	s.here.Says("lock_lost", s.ann.ID, "administrator")
	s.there.Says("lock_lost", s.bob.ID)
	s.ann.Lock("b").Fails(wire.LockLost)
	s.ann.Tx("commit", "t").Fails(wire.LockLost, `"a"`)
	s.ann.Begin("next")
	s.there.Send("lock/force-release", `"key":"b"`).Fails(wire.NotFound)
}

func counter(s scene) {
	const workers, rounds = 8, 5
	s.here.Map("put", `,"value":0`).OK()
	var group sync.WaitGroup
	for i := range workers {
		worker := [...]*Member{s.here, s.there}[i%2].Session("worker")
		group.Go(func() {
			for range rounds {
				worker.Lock("counter").OK()
				n, _ := strconv.Atoi(string(worker.Map("get").OK().Value))
				worker.Map("put", fmt.Sprint(`,"value":`, n+1)).OK()
				worker.Unlock("counter").OK()
			}
		})
	}
	group.Wait()
	s.ann.Lock("counter").OK()
	Equal(s, string(s.here.Map("get").OK().Value), strconv.Itoa(workers*rounds))
}
