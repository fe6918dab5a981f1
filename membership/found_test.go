package membership

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFoundingSaysWhatItWaitsFor(t *testing.T) {
	founders, down := []string{"a:1", "b:1"}, map[string]error{"b:1": errors.New("connection refused")}
	first, second := metadata{Founds: 1, Listened: true}, metadata{Name: "bee", Founds: 2, Listened: true}
	for want, c := range map[string]struct {
		silent     map[string]error
		own, other metadata
	}{
		"": {nil, first, second},
		"all founders to answer: b:1 (connection refused)": {down, first, second},
		"a cluster; no answer from b:1":                    {down, metadata{}, first},
		"the locators to found":                            {nil, metadata{}, first},
		"founder bee to have the same --locators":          {nil, first, metadata{Name: "bee", Founds: 2, List: "other"}},
		"bee shares one":                                   {nil, first, metadata{Name: "bee", Founds: 3}},
		"founder b:1 to find itself":                       {nil, first, metadata{}},
		"no cluster yet":                                   {nil, first, metadata{Founds: 2}},
	} {
		got := foundingObstacle(founders, c.silent, c.own, map[string]metadata{"other": c.other})
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Each founder has its own partial view. Only the first may found, and it does
// exactly when it sees all the others agree and listen.
func TestOnlyTheFirstFounderFoundsAndOnlyWithAll(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		seldom := func(what string) bool { return rapid.IntRange(0, 9).Draw(t, what) == 5 }
		var founders []string
		byName, agreed := map[string]metadata{"joiner": {List: "its own"}}, true
		for i := range rapid.IntRange(1, 4).Draw(t, "founders") {
			c := metadata{Founds: 1 << i, Listened: !seldom("hasty")}
			if i > 0 && seldom("another list") {
				c.List = "other"
			}
			founders = append(founders, fmt.Sprint("host:", i))
			byName[founders[i]], agreed = c, agreed && c.Listened && c.List == ""
		}
		for _, name := range append(founders, "joiner") {
			others, silent, whole := maps.Clone(byName), map[string]error{}, true
			delete(others, name)
			for _, other := range founders {
				if other != name && seldom("silent") {
					silent[other], whole = errNotTried, false
				}
				if other != name && seldom("not gossiped") {
					delete(others, other)
					whole = false
				}
			}
			if obstacle := foundingObstacle(founders, silent, byName[name], others); (obstacle == "") != (name == founders[0] && whole && agreed) {
				t.Fatalf("%s waits for %q", name, obstacle)
			}
		}
	})
}

func TestTheOrderOfLocatorsDoesNotMatter(t *testing.T) {
	if list := digest([]string{"a:1", "b:1"}); list != digest([]string{"b:1", "a:1"}) || list == digest([]string{"a:1", "b:2"}) {
		t.Fatal("the digest does not follow the set of locators")
	}
}
