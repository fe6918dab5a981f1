package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func wantVerdict(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestHistories(t *testing.T) {
	lock := func(k kind, token uint64) event { return event{Kind: k, Token: token} }
	write := func(token uint64, value string, o outcome) event {
		return event{Kind: written, Token: token, Value: value, Outcome: o}
	}
	swap := func(old, value string, o outcome) event {
		return event{Kind: swapped, Old: old, Value: value, Outcome: o}
	}
	see := func(value string) event { return event{Kind: read, Value: value} }
	const illegal = "not linearizable"
	for name, c := range map[string]struct {
		inTurn []event
		want   string
	}{
		"hand-off":                     {[]event{lock(acquired, 1), lock(used, 1), lock(released, 1), lock(acquired, 2)}, ""},
		"holder dies":                  {[]event{lock(acquired, 1), lock(used, 1), lock(acquired, 2)}, ""},
		"use after the next grant":     {[]event{lock(acquired, 1), lock(acquired, 2), lock(used, 1)}, "two holders"},
		"token falls":                  {[]event{lock(acquired, 2), lock(released, 2), lock(acquired, 1)}, illegal},
		"stale token refused":          {[]event{lock(acquired, 1), lock(released, 1), write(1, "a", refused), see("")}, ""},
		"stale token accepted":         {[]event{lock(acquired, 1), lock(released, 1), write(1, "a", succeeded)}, illegal},
		"holder refused":               {[]event{lock(acquired, 1), write(1, "a", refused), lock(used, 1)}, illegal},
		"write lost":                   {[]event{lock(acquired, 1), write(1, "a", unknown), write(1, "a", succeeded), see("")}, illegal},
		"unknown write lost":           {[]event{lock(acquired, 1), write(1, "a", unknown), lock(acquired, 2), see("")}, ""},
		"unknown write kept":           {[]event{lock(acquired, 1), write(1, "a", unknown), lock(acquired, 2), see("a")}, ""},
		"unknown write after its lock": {[]event{lock(acquired, 1), write(1, "a", unknown), lock(acquired, 2), see(""), see("a")}, illegal},
		"unknown swap lands late":      {[]event{swap("", "a", unknown), see(""), swap("a", "b", succeeded)}, ""},
		"two swaps of one version":     {[]event{swap("", "a", succeeded), swap("", "b", succeeded)}, illegal},
		"refused swap is seen":         {[]event{swap("", "a", succeeded), swap("", "b", refused), see("b")}, illegal},
	} {
		t.Run(name, func(t *testing.T) {
			events := slices.Clone(c.inTurn)
			for i := range events {
				events[i].Key, events[i].Call, events[i].Return = "k", int64(2*i), int64(2*i+1)
			}
			wantVerdict(t, checkHistories(events), c.want)
		})
	}
}

func TestBankFinishesATornTransferAndMissesLostMoney(t *testing.T) {
	b := bank{stage(t.TempDir())}
	wantVerdict(t, b.stage.prepare(false), "")
	torn := intent{0, 1, openingBalance - 5, openingBalance + 5}
	wantVerdict(t, os.WriteFile(b.intentPath(torn), nil, 0o600), "")
	wantVerdict(t, b.set(0, torn.fromBalance), "")
	for i, pair := range [][2]int{{1, 2}, {1, 0}, {1, 2}} {
		if moved, err := b.move(pair[0], pair[1], 7); err != nil || moved != (i == 2) {
			t.Errorf("move %d gave %v, %v", i, moved, err)
		}
	}
	wantVerdict(t, b.check(), "")
	wantVerdict(t, b.set(2, openingBalance), "")
	wantVerdict(t, b.check(), "hold 3999993")
}

func TestOtherChecksCanFail(t *testing.T) {
	claim := func(key string) event { return event{Kind: claimed, Key: key} }
	wantVerdict(t, checkUnique([]event{claim("a"), claim("b")}), "")
	wantVerdict(t, checkUnique([]event{claim("a"), claim("a")}), "taken twice")

	prepares := []event{{Kind: prepared, Key: "x"}}
	wantVerdict(t, checkInDoubt(prepares, nil, []string{"x"}), "")
	wantVerdict(t, checkInDoubt(prepares, map[string]outcome{"x": unknown}, nil), "")
	wantVerdict(t, checkInDoubt(prepares, nil, nil), "vanished")
	wantVerdict(t, checkInDoubt(prepares, map[string]outcome{"x": succeeded}, []string{"x"}), "in doubt again")

	wantVerdict(t, checkEnough(countWork(prepares), 1), "too little work")
}

func TestGrowthIsToldFromWarmingUp(t *testing.T) {
	if grows(thirds([]float64{1, 20, 40, 50, 90, 50, 50, 95, 51}), 1) {
		t.Error("a gauge that settles was taken to grow")
	}
	if !grows(thirds([]float64{50, 53, 56, 59, 62, 65, 68, 71, 74}), 1) {
		t.Error("steady growth was missed")
	}
}

func TestAnEntryThatIsReplacedEarlyIsFound(t *testing.T) {
	first := event{Kind: timed, Key: "k", Token: 1, TTL: 10, Call: 5, Return: 9}
	replaced := func(version uint64, at int64) []event {
		return []event{{Kind: timed, Key: "k", Token: version, Return: at}, {Kind: timed, Key: "other", Token: 2}, first}
	}
	wantVerdict(t, checkExpiries(replaced(3, 15), 1), "")
	wantVerdict(t, checkExpiries(replaced(3, 14), 1), "1ns early")
	wantVerdict(t, checkExpiries(replaced(1, 15), 1), "twice")
	wantVerdict(t, checkExpiries(replaced(3, 15), 2), "too little work")
}
