package cluster

import (
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

func TestAGatesCounterpartHasItsPortOrElseItsPlace(t *testing.T) {
	for _, c := range []struct {
		own, theirs    string
		position, want int
	}{
		{"80 443", "443 80", 0, 1},
		{"80 80", "80 80", 1, 1},
		{"80 443", "8080 8443", 1, 1},
		{"80 443", "443", 1, 0},
		{"80 443", "8080", 0, -1},
	} {
		got, ok := counterpart(strings.Fields(c.own), strings.Fields(c.theirs), c.position)
		if ok != (c.want >= 0) || ok && got != c.want {
			t.Errorf("%+v: got %d, %v", c, got, ok)
		}
	}
}

func TestWorkIsHandedOnlyToReadyServersOfTheSameAppAndGroup(t *testing.T) {
	own := roster.Profile{Name: "a", Service: "shop", Gates: []string{"80"}}
	for name, c := range map[string]struct {
		edit func(*roster.Member)
		want int
	}{
		"a ready peer":          {func(*roster.Member) {}, 1},
		"one with no service":   {func(m *roster.Member) { m.Service = "" }, 1},
		"itself":                {func(m *roster.Member) { m.Name = "a" }, 0},
		"one that is draining":  {func(m *roster.Member) { m.Status = roster.Unready }, 0},
		"another service":       {func(m *roster.Member) { m.Service = "billing" }, 0},
		"another standby group": {func(m *roster.Member) { m.Group = "g" }, 0},
		"one with no gate":      {func(m *roster.Member) { m.Gates = nil }, 0},
	} {
		other := roster.Member{Profile: own, Status: roster.Ready}
		other.Name = "b"
		c.edit(&other)
		if got := (&Member{profile: own}).readyPeers([]roster.Member{other}, 0); len(got) != c.want {
			t.Errorf("%s: %d peers, want %d", name, len(got), c.want)
		}
	}
}
