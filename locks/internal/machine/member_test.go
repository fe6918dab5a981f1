package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A club has runs that compete for three names. It keeps its own account of
// them, and a twin that is restored now and then.
type club struct {
	m, twin *Machine
	runs    []*modelRun
	members map[string]*modelRun
	gone    []*modelRun
	lastID  RunID
}

type modelRun struct {
	id      RunID
	profile roster.Profile
	state   roster.State
	renewal uint64
}

var anyProfile = rapid.Custom(func(t *rapid.T) roster.Profile {
	return roster.Profile{
		Name:       rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"),
		ID:         rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "id"),
		Locator:    rapid.IntRange(0, 3).Draw(t, "role") == 3,
		AppVersion: rapid.SampledFrom([]string{"1", "2"}).Draw(t, "version"),
		Accepts:    rapid.SampledFrom([][]string{nil, nil, {"1"}}).Draw(t, "accepts"),
	}
})

func (c *club) apply(t *rapid.T, command Command) Result {
	if command.Op != OpRenew && command.Op != OpExpireLease {
		command.Number = c.m.Progress(command.Run).Applied + 1
	}
	result, _ := c.m.Apply(&command)
	if other, _ := c.twin.Apply(&command); !reflect.DeepEqual(result, other) {
		t.Fatalf("replicas differ on %+v: %+v and %+v", command, result, other)
	}
	return result
}

func (c *club) start(t *rapid.T, profile roster.Profile) *modelRun {
	c.lastID++
	c.apply(t, Command{Run: c.lastID, Op: OpStartRun, Name: profile.Name, Ref: 1000})
	return &modelRun{id: c.lastID, profile: profile, state: roster.Alive}
}

func (c *club) ended(r *modelRun, how roster.State) {
	if r.state != roster.Alive {
		return
	}
	r.state = how
	if c.gone = append(c.gone, r); len(c.gone) > maxGone {
		if name := c.gone[0].profile.Name; c.members[name] == c.gone[0] {
			delete(c.members, name)
		}
		c.gone = c.gone[1:]
	}
}

func (c *club) join(t *rapid.T, r *modelRun) {
	var got, want wire.Code
	own := r.profile
	profile, _ := json.Marshal(own)
	if err := c.apply(t, Command{Run: r.id, Op: OpJoin, Value: string(profile)}).Err; err != nil {
		got = wire.AsError(err).Code
	}
	if r.state != roster.Alive {
		return
	}
	if old := c.members[own.Name]; old != nil && old != r && old.state == roster.Alive {
		if want = wire.Locked; old.profile.Locator && own.ID != "" && own.ID == old.profile.ID {
			want = ""
			c.ended(old, roster.Failed)
		}
	}
	for _, member := range c.members {
		other := member.profile
		accepted := slices.Contains(own.Accepts, other.AppVersion) || slices.Contains(other.Accepts, own.AppVersion)
		if want == "" && member.state == roster.Alive && !own.Locator && !other.Locator && own.AppVersion != other.AppVersion && !accepted {
			want = wire.Conflict
		}
	}
	if got != want {
		t.Fatalf("%+v joined with %q, want %q", own, got, want)
	}
	if want == "" {
		c.members[own.Name] = r
	}
}

func (c *club) step(t *rapid.T) {
	r := c.runs[len(c.runs)-rapid.IntRange(1, min(len(c.runs), 5)).Draw(t, "run")]
	renewal := rapid.Uint64Range(0, r.renewal+2).Draw(t, "renewal")
	switch rapid.SampledFrom([]string{"join", "start", "join", "renew", "expire", "restore", "leave", "churn"}).Draw(t, "step") {
	case "start":
		c.runs = append(c.runs, c.start(t, anyProfile.Draw(t, "profile")))
	case "join":
		c.join(t, r)
	case "renew":
		if c.apply(t, Command{Run: r.id, Op: OpRenew, Ref: renewal}); r.state == roster.Alive {
			r.renewal = max(r.renewal, renewal)
		}
	case "expire":
		if c.apply(t, Command{Op: OpExpireLease, Target: r.id, Ref: renewal}); renewal == r.renewal {
			c.ended(r, roster.Failed)
		}
	case "leave":
		c.apply(t, Command{Run: r.id, Op: OpLeave})
		c.ended(r, roster.Left)
	case "restore":
		c.twin = restored(t, c.twin)
	case "churn":
		for range maxGone / 2 {
			brief := c.start(t, roster.Profile{Name: "a"})
			c.apply(t, Command{Run: brief.id, Op: OpLeave})
			c.ended(brief, roster.Left)
		}
	}
}

func (c *club) check(t *rapid.T) {
	for _, m := range []*Machine{c.m, c.twin} {
		if err := errors.Join(checkRuns(m), checkHolds(m)); err != nil {
			t.Fatal(err)
		}
		members := m.Members()
		if len(members) != len(c.members) {
			t.Fatalf("the members are %+v, want %d", members, len(c.members))
		}
		for _, got := range members {
			if want := c.members[got.Name]; got.State != want.state || !reflect.DeepEqual(got.Profile, want.profile) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		for _, r := range c.runs {
			if length, renewal := m.Lease(r.id); (length > 0) != (r.state == roster.Alive) || length > 0 && renewal != r.renewal {
				t.Fatalf("%+v has a lease of %s at renewal %d", r, length, renewal)
			}
		}
	}
}

func TestMembersJoinRenewEndAndAreForgotten(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := &club{m: New(), twin: New(), members: map[string]*modelRun{}}
		c.runs = append(c.runs, c.start(t, anyProfile.Draw(t, "profile")))
		for range 50 {
			c.step(t)
			c.check(t)
		}
		if !bytes.Equal(c.m.Snapshot(), c.twin.Snapshot()) {
			t.Fatal("the snapshots differ")
		}
	})
}
