package connlimit

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// fill takes all that a kind can have, and leaves it busy.
func fill(p *Pool, kind Kind) (slots []*Slot) {
	for s := p.TryTake(kind); s != nil; s = p.TryTake(kind) {
		slots = append(slots, s)
	}
	return slots
}

func take(t *testing.T, p *Pool, kind Kind) (*Slot, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return p.Take(ctx, kind)
}

func TestNoKindStarvesAnotherOrTheProcess(t *testing.T) {
	for _, limit := range []int{64, 256, 1024, 65536} {
		for first := range kinds {
			p, total := New(limit), 0
			for i := range kinds {
				kind := (first + i) % kinds
				got := len(fill(p, kind))
				if total += got * kind.size(); got == 0 {
					t.Errorf("limit %d: after kind %d, kind %d got nothing", limit, first, kind)
				}
			}
			if left := limit - total; left < min(limit/2, 64) {
				t.Errorf("limit %d: only %d descriptors are left", limit, left)
			}
		}
	}
}

func TestTheIdlestIsShedAndTheBusyNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(256)
		slots := fill(p, Client)
		var shed []int
		for _, i := range []int{5, 3, 9} {
			slots[i].Idle(func() { shed = append(shed, i) })
		}
		slots[5].Begin()
		slots[5].End()
		slots[9].Begin()
		began := time.Now()
		for range 2 {
			if _, err := take(t, p, Client); err != nil {
				t.Fatal(err)
			}
		}
		if waited := time.Since(began); waited != Client.minIdle() {
			t.Errorf("new connections were shed after %s", waited)
		}
		if _, err := take(t, p, Client); !errors.Is(err, ErrFull) {
			t.Errorf("with all busy: %v", err)
		}
		if !slices.Equal(shed, []int{3, 5}) || slots[3].Begin() {
			t.Errorf("shed %v, or one that was shed can begin work", shed)
		}
		time.AfterFunc(time.Second, slots[0].Release)
		if _, err := take(t, p, Client); err != nil {
			t.Errorf("after a release: %v", err)
		}
	})
}

func TestALastingConnectionGivesWayOnlyToAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(256)
		shed := false
		fill(p, Lasting)[0].Idle(func() { shed = true })
		fill(p, Probe)
		if _, err := take(t, p, Probe); err == nil || shed {
			t.Fatal("a probe displaced a stream")
		}
		if err := p.TryTake(Command).Become(t.Context(), Lasting); err != nil || !shed {
			t.Fatalf("an unused stream did not give way: %v", err)
		}
		if err := p.TryTake(Command).Become(t.Context(), Lasting); !errors.Is(err, ErrFull) {
			t.Fatalf("past the limit: %v", err)
		}
	})
}
