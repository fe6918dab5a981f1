package roster

import (
	"strings"
	"testing"
	"time"
)

func TestOldMembersHoldTheVersionBackUntilTheyHaveStayedAway(t *testing.T) {
	upgrade, began := Upgrade{Lease: time.Second}, time.Now()
	for _, step := range []struct {
		at   int
		a, b State
		want string
	}{
		{0, Alive, Alive, "a b"},
		{100, Left, Failed, "a b"},
		{102, Alive, Failed, "a b"},
		{104, Left, Failed, "a b"},
		{107, Left, Failed, "b"},
		{159, Left, Failed, "b"},
		{160, Left, Failed, ""},
	} {
		got := upgrade.Outdated([]Member{
			{Profile: Profile{Name: "a"}, State: step.a},
			{Profile: Profile{Name: "b"}, State: step.b},
			{Profile: Profile{Name: "new", MaxVersion: LatestVersion}, State: Alive},
		}, began.Add(time.Duration(step.at)*time.Second))
		if strings.Join(got, " ") != step.want {
			t.Errorf("after %d s it waits for %q, want %q", step.at, got, step.want)
		}
	}
}
