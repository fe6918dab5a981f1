package logtest

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

func streamEnd(s scene) {
	stream := s.here.Connect("stream")
	dan, eve := stream.Session("dan"), stream.Session("eve")
	ended, err := s.here.SessionEnded(dan.ID)
	s.check(err)
	dan.Lock("forced").OK()
	s.here.Send("lock/force-release", `"key":"forced"`).OK()
	s.here.Says("stream lock_lost")
	dan.Begin("t")
	dan.Lock("a").OK()
	sibling, other := eve.Queue("a"), s.bob.Queue("a")
	stream.From.Close()
	sibling.Fails(wire.NotFound)
	other.OK()
	<-ended
	s.here.Says("transaction t lost")
	Equal(s, len(s.here.Said("broadcast")), 0)

	late := stream.Session("late")
	s.here.Until("the late session's end", func() bool { return late.Op("session/keepalive").Err() != nil })
}

func ttlEnd(s scene) {
	kept := s.here.Session("kept", `,"ttl":"1h"`)
	for round := 0; ; round++ {
		dan := s.here.Session("dan", fmt.Sprintf(`,"ttl":"%dms"`, 20<<round))
		if dan.Lock("a").Err() != nil {
			continue // a stalled machine let the time pass
		}
		s.bob.Lock("a").OK()
		s.here.Says("lock_lost", dan.ID, "ttl")
		dan.Op("session/keepalive").Fails(wire.NotFound)
		dan.Unlock("a").Fails(wire.LockLost)
		kept.Op("session/keepalive").OK()
		return
	}
}

func processEnd(s scene) {
	process := exec.Command("sleep", "1000")
	s.check(process.Start())
	defer func() { _ = process.Process.Kill() }()
	pid := fmt.Sprint(`,"pid":`, process.Process.Pid)
	s.here.Session("brief", pid).Op("session/close").OK()
	s.here.Session("dan", pid).Lock("a").OK()
	s.here.Session("eve", pid).Lock("b").OK()
	s.here.Session("brief", pid).Op("session/close").OK()
	waiter := s.bob.Queue("a b")
	s.check(process.Process.Kill())
	waiter.OK()
	_ = process.Wait()
	s.here.Send("session/open", "%s", pid[1:]).Fails(wire.Invalid, "no process")
}

func appEnd(s scene) {
	user := s.here.Session("user", `,"interactive":true`)
	user.Lock("a").OK()
	s.ann.Lock("b c").OK()
	s.check(s.here.EndInteractiveSessions(context.Background()))
	s.here.Shows("a", "")
	s.here.Shows("b", "ann:exclusive")
	s.here.Says(user.ID + " lost")

	s.check(s.here.EndSessions(context.Background()))
	s.here.Shows("b", "")
	s.here.Says("lock_lost", `"keys":["b","c"]`)
	s.ann.Lock("b").Fails(wire.NotFound)
	s.here.Session("next").Lock("b").OK()
	Equal(s, s.bob.Op("session/keepalive").Err() == nil, s.there != s.here)
}

func invalidation(s scene) {
	s.here.Connect("origin").Send("cache/subscribe", `"cache":"c"`).OK()
	gone := s.there.Connect("gone")
	for _, m := range []*Member{s.there, s.there.Connect("stream"), gone} {
		m.Send("cache/subscribe", `"cache":"c"`).OK()
	}
	gone.From.Close()
	s.here.Send("cache/invalidate", `"cache":"c","keys":["k"]`)
	s.here.Send("cache/invalidate", `"cache":"other"`)
	s.here.Send("cache/invalidate", `"cache":"c"`).OK()
	s.bob.Lock("a").OK() // follows the invalidations in the log
	for _, name := range []string{"broadcast", "stream"} {
		want := name + ` invalidate {"cache":"c","keys":["k"]}` + "\n" + name + ` invalidate {"cache":"c","all":true}` + "\n"
		if s.there == s.here {
			want = ""
		}
		Equal(s, strings.Join(s.there.Said(name+" invalidate"), ""), want)
	}
	Equal(s, len(s.here.Said("origin"))+len(s.there.Said("gone")), 0)
}

// invalidationOrder has a costly invalidation and a cheap release from two apps of a deploy.
func invalidationOrder(s scene) {
	admit := func(string, string) (func(machine.Outcome), bool) { return func(machine.Outcome) {}, true }
	sender, reader := s.here.Connect("sender").In(&store.Scope{Admit: admit}), s.there.Connect("reader").In(&store.Scope{Admit: admit})
	for _, m := range []*Member{sender, reader} {
		m.Send("cache/subscribe", `"cache":"c"`).OK()
	}
	ann, bob := sender.Session("ann"), reader.Session("bob")
	ann.Lock("a").OK()
	heard := make(chan int, 1)
	reader.Serve(reader.From, "lock/acquire", fmt.Appendf(nil, `{"session":%q,"key":"a"}`, bob.ID), func(any, error) {
		heard <- len(reader.Said("reader invalidate"))
	})
	sender.Send("cache/invalidate", `"cache":"c","keys":[%s"k"]`, strings.Repeat(`"many",`, 30_000))
	ann.Unlock("a").OK()
	Equal(s, <-heard, 1)
	Equal(s, len(sender.Said("sender invalidate")), 0)
}
