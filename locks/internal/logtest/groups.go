package logtest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Durable is an option of Member.Session.
const Durable = `,"durable":true`

// A pair is a standby group whose first member is live.
type pair struct {
	scene
	live, backup *Member
	outsider     func() *Member // starts a member of no group
}

var groupStories = map[string]func(pair){
	"one member of a group is live":             oneIsLive,
	"a durable session moves to the next":       durableMoves,
	"a durable session outlives stream and app": durableStays,
	"adoption covers what is in doubt":          durableInDoubt,
	"a durable session ends":                    durableEnds,
	"a backup has no durable sessions":          durableOnBackup,
}

func runGroupStories(t *testing.T, target Target) {
	for name, story := range groupStories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logFor := target.New(t)
			join := func(name, group string) *Member {
				terms := Terms(name)
				terms.Profile.Group = group
				return Join(t, logFor(name), terms)
			}
			p := pair{scene{T: t}, join("here", "g"), join("there", "g"), func() *Member { return join("outsider", "") }}
			p.live.GoLive()
			story(p)
		})
	}
}

// GoLive returns once the member is the live one of its group.
func (m *Member) GoLive() {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	if err := m.AwaitLive(ctx); err != nil {
		m.t.Fatal(err)
	}
}

// Lives names the members that this one takes for live.
func (m *Member) Lives() (names string) {
	members, _ := m.Members()
	for _, member := range members {
		if member.Live {
			names += member.Name
		}
	}
	return names
}

// Adopts waits for session/adopt to give something, wants it as in
// "ann a:exclusive b:share, bob", and returns the tokens by key.
func (m *Member) Adopts(want string) map[string]uint64 {
	m.t.Helper()
	var adoptedSessions []machine.AdoptedSession
	m.Until("a session to adopt", func() bool {
		adoptedSessions = m.Send("session/adopt", "").OK().Sessions
		return len(adoptedSessions) > 0
	})
	var got []string
	tokens := map[string]uint64{}
	for _, adopted := range adoptedSessions {
		text := adopted.Name
		for _, l := range adopted.Locks {
			text, tokens[l.Key] = text+" "+l.Key+":"+l.Mode, l.Token
		}
		got = append(got, text)
	}
	Equal(m.t, strings.Join(got, ", "), want)
	return tokens
}

func (m *Member) putUnder(key string, token uint64) *Call {
	return m.Map("put", fmt.Sprintf(`,"value":1,"lock":%q,"token":%d`, key, token))
}

func oneIsLive(p pair) {
	took := make(chan error, 1)
	go func() { took <- p.backup.AwaitLive(p.Context()) }()
	p.check(p.backup.StepDown(p.Context()))
	Equal(p, p.backup.Lives(), "here")
	Equal(p, len(took), 0)
	p.check(p.live.StepDown(p.Context()))
	p.check(<-took)
	Equal(p, p.backup.Lives(), "there")

	p.check(p.backup.Leave(p.Context()))
	p.live.GoLive()
	Equal(p, p.live.Lives(), "here")
	Equal(p, wire.AsError(p.backup.AwaitLive(p.Context())).Code, wire.Unavailable)
}

func durableMoves(p pair) {
	ann, bob := p.live.Connect("old").Session("ann", Durable), p.backup.Session("bob")
	old := ann.Lock("a").OK().Token
	ann.Lock("b", Share).OK()
	ann.Begin("t")
	ann.Lock("b c").OK()
	bob.Lock("d").OK()
	wait := ann.Queue("d")
	p.live.Session("cat").Lock("e").OK()

	p.check(p.live.Leave(p.Context()))
	wait.Fails(wire.NotFound)
	p.live.Says("old lock_lost", ann.ID)
	bob.Lock("c e").OK()
	bob.Lock("a", NoWait).Fails(wire.Locked, "group g")

	p.backup.GoLive()
	p.backup.putUnder("a", old).Fails(wire.LockLost)
	p.backup.Tx("commit", "t").Fails(wire.NotFound)
	token := p.backup.Adopts("ann a:exclusive b:share")["a"]
	p.rising(old, token)
	p.backup.putUnder("a", token).OK()
	successor := Session{p.backup, ann.ID}
	successor.Unlock("b").OK()
	Equal(p, p.backup.Connect("new").Adopts("ann a:exclusive")["a"], token)
	Equal(p, p.backup.Send("session/adopt", "").OK().JSON, `{"sessions":[]}`)
	p.backup.Send("lock/force-release", `"key":"a"`).OK()
	p.backup.Says("new lock_lost", ann.ID)
}

func durableStays(p pair) {
	first, second := p.live.Connect("first"), p.live.Connect("second")
	ann := first.Session("ann", Durable, `,"interactive":true`)
	opened := ann.Lock("a").OK().Token
	ann.Begin("t")
	first.From.Close()
	reconnected := second.Adopts("ann a:exclusive")["a"]
	p.live.Says("transaction t lost")

	second.Session("bob", Durable)
	p.check(p.live.EndSessions(p.Context()))
	Equal(p, len(p.live.Send("session/adopt", `"name":"bob"`).OK().Sessions), 1)
	p.rising(opened, reconnected, p.live.Connect("third").Adopts("ann a:exclusive, bob")["a"])
	Session{p.live, ann.ID}.Op("session/close").OK()
	p.live.Says("session", ann.ID, "finished")
	Equal(p, len(p.live.Said("session "+ann.ID+" lost")), 2)
	p.backup.Shows("a", "")
}

func durableInDoubt(p pair) {
	ann := p.live.Session("ann", Durable)
	ann.Lock("a b").OK()
	ann.Begin("t")
	old := ann.Lock("a b c").OK().Token
	p.live.Tx("prepare", "t").OK()
	p.check(p.live.StepDown(p.Context()))
	ann.Lock("d").Fails(wire.NotFound)

	p.backup.GoLive()
	token := p.backup.Adopts("ann a:exclusive b:exclusive")["a"]
	Session{p.backup, ann.ID}.Unlock("b").OK()
	p.backup.Tx("commit", "t").OK()
	p.backup.Adopts("ann a:exclusive")
	p.backup.putUnder("a", old).Fails(wire.LockLost)
	p.backup.putUnder("a", token).OK()
}

func durableEnds(p pair) {
	p.live.Session("brief", Durable, `,"ttl":"1s"`).Lock("a").OK()
	p.live.Session("lasting", Durable).Lock("b").OK()
	p.check(p.live.Leave(p.Context()))
	p.backup.GoLive()
	p.backup.Shows("a", "")

	outsider := p.outsider()
	outsider.Shows("b", "lasting:exclusive")
	p.check(p.backup.Leave(p.Context()))
	outsider.Shows("b", "")
}

func durableOnBackup(p pair) {
	p.backup.Session("bob", Durable).Lock("a").OK()
	p.check(p.live.StepDown(p.Context()))
	p.backup.GoLive()
	p.check(p.backup.EndSessions(p.Context()))
	p.backup.Shows("a", "")
}
