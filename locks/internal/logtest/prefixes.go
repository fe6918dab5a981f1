package logtest

import (
	"context"
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// withPrefixes runs a story once both members know cluster version 2.
func withPrefixes(story func(scene)) func(scene) {
	return func(s scene) {
		s.check(s.here.RaiseVersion(context.Background(), 2))
		s.check(s.there.RaiseVersion(context.Background(), 2))
		story(s)
	}
}

func prefixConflicts(s scene) {
	record := s.bob.Lock("t/1", Share).OK().Token
	s.ann.Lock("t/*", NoWait).Fails(wire.Locked, `prefix "t/"`, `"t/1"`, "bob")
	s.rising(record, s.ann.Lock("t/*", Share).OK().Token, s.cat.Lock("t*", Share).OK().Token)
	s.bob.Lock("t/2", NoWait).Fails(wire.Locked, `prefix "t/"`, "ann")
	s.bob.Lock("t/a/*", NoWait).Fails(wire.Locked)
	s.bob.Lock("s").OK()
	s.here.Shows("t/1", "bob:share ann:share cat:share")
	s.here.Send("lock/force-release", `"key":"t/2"`).Fails(wire.Conflict, `prefix "t/"`)
	s.ann.Op("lock/acquire", `,"prefix":""`).Fails(wire.Invalid)
	s.ann.Op("lock/acquire", `,"prefix":"t","key":"t"`).Fails(wire.Invalid)

	var listed string
	for cursor := ""; listed == "" || cursor != ""; {
		page := s.here.Send("lock/list", `"limit":1,"cursor":%q`, cursor).OK()
		listed, cursor = listed+fmt.Sprint(page.Locks), page.Next
	}
	Equal(s, listed, "[{s }][{t/1 }][{ t/}][{ t}]")
	Equal(s, containsAll(s.here.Table("lock"), []string{`"prefix":"t/"`, `"key":"t/1"`}), true)
}

func prefixQueue(s scene) {
	s.ann.Lock("t/1").OK()
	job := s.bob.Queue("t/*")
	s.here.Shows("t/*", "< bob:exclusive")
	s.cat.Lock("t/2", NoWait).Fails(wire.Locked, "bob", `prefix "t/"`)
	late := s.cat.Queue("t/2")
	passed := s.ann.Lock("t/2", NoWait).OK().Token // the prefix waits for her
	s.ann.Unlock("t/1 t/2").OK()
	token := job.OK().Token
	s.here.Shows("t/2", "bob:exclusive < cat:exclusive")
	Equal(s, s.bob.Lock("t/2").OK().Token, token)
	s.bob.Unlock("t/2").OK()
	s.bob.Unlock("t/*").OK()
	s.rising(passed, token, late.OK().Token)

	job, late = s.bob.Queue("t/*"), s.ann.Queue("t/3")
	s.bob.Op("lock/cancel", keyField("t/*")).OK()
	job.Fails(wire.Timeout, "cat")
	late.OK()
}

func coveredLocks(s scene) {
	shared := s.ann.Lock("t/*", Share).OK().Token
	s.ann.Lock("t/1").Fails(wire.Conflict, "only a share")
	Equal(s, s.ann.Lock("t/1", Share).OK().Token, shared)
	token := s.ann.Lock("t/*").OK().Token
	Equal(s, s.ann.Lock("t/1 t/2").OK().Token, token)
	s.here.Map("put", fmt.Sprint(`,"value":1,"lock":"t/1","token":`, token)).OK()
	s.here.Map("put", fmt.Sprint(`,"value":1,"lock":"u","token":`, token)).Fails(wire.LockLost)
	s.ann.Unlock("t/*", KeepShare).Fails(wire.Conflict)
	s.ann.Unlock("t/1 t/3").Fails(wire.NotHolder)

	other := s.bob.Queue("t/9")
	s.ann.Unlock("t/*").OK()
	s.ann.Unlock("t/1").OK()
	s.here.Shows("t/9", "ann:exclusive < bob:exclusive")
	s.ann.Unlock("t/2").OK()
	other.OK()
	s.ann.Unlock("t/2").Fails(wire.NotHolder)
}

func prefixLoss(s scene) {
	token := s.ann.Lock("t/*").OK().Token
	s.ann.Lock("t/1").OK()
	s.there.Send("lock/force-release", `"prefix":"t/"`).OK()
	s.here.Says("lock_lost", `"prefix":"t/"`)
	s.here.Says("lock_lost", `"key":"t/1"`)
	s.here.Map("put", fmt.Sprint(`,"value":1,"lock":"t/1","token":`, token)).Fails(wire.LockLost)
	s.ann.Unlock("t/1").Fails(wire.LockLost)
	s.ann.Unlock("t/*").Fails(wire.LockLost)

	s.ann.Lock("u/*", `,"pool":"quick"`).OK()
	s.here.Says("lock_lost", `"prefix":"u/"`, "quick")

	s.ann.Lock("v/*").OK()
	s.ann.Begin("slow", `,"timeout":"200ms"`)
	if s.ann.Lock("v/1").Err() == nil {
		s.here.Says("lock_lost", `"key":"v/1"`)
		s.ann.Unlock("v/1").Fails(wire.LockLost)
	}
	s.ann.Lock("v/2").Fails(wire.LockLost)
}

func prefixInTransactions(s scene) {
	s.ann.Lock("t/*").OK()
	s.ann.Begin("first")
	s.ann.Lock("t/1").OK()
	s.ann.Tx("prepare", "first").OK()
	s.ann.Lock("t/2", NoWait).Fails(wire.Locked, "first")
	s.ann.Unlock("t/1").OK()
	s.ann.Begin("second")
	s.there.Tx("commit", "first").OK()
	s.here.Lists()

	s.ann.Lock("t/2").OK()
	s.ann.Unlock("t/*").OK()
	s.ann.Unlock("t/2", KeepShare).Fails(wire.Conflict)
	s.bob.Lock("t/2", NoWait).Fails(wire.Locked, "ann")
	s.ann.Tx("prepare", "second").OK()
	again := s.restart()
	late := again.Session("dan")
	late.Lock("t/7", NoWait).Fails(wire.Locked, "second", `prefix "t/"`)
	again.Tx("commit", "second").OK()
	late.Lock("t/7", NoWait).OK()
}

// pipelinedBeneathAPrefix sends each round without waiting for a reply.
func pipelinedBeneathAPrefix(s scene) {
	token := s.ann.Lock("t/*").OK().Token
	s.ann.Op("tx/begin", `,"id":"tx"`)
	inside := s.ann.Lock("t/1")
	s.ann.Tx("commit", "tx")
	outside := s.ann.Lock("t/2")
	s.ann.Unlock("t/*")
	Equal(s, inside.OK().Token, token)
	Equal(s, outside.OK().Token, token)
	s.ann.Unlock("t/1").Fails(wire.NotHolder)
	s.bob.Lock("t/3", NoWait).Fails(wire.Locked)
	s.ann.Unlock("t/2").OK()

	s.ann.Lock("t/*").OK()
	s.ann.Unlock("t/*")
	s.rising(token, s.ann.Lock("t/4").OK().Token)
	s.bob.Lock("t/3", NoWait).OK()
	s.bob.Lock("t/4", NoWait).Fails(wire.Locked)

	s.ann.Lock("u/*").OK()
	unheard := s.ann.Lock("u/1")
	unheard.OK()
	unheard.Cancel()
	s.ann.Unlock("u/*").OK()
	s.here.Shows("u/*", "")
}
