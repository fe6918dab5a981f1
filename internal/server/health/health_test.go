package health

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAppThatWasGivenUpOnCanStillRecover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		illness := errors.New("status 500")
		verdict := illness
		m := Monitor{
			Interval: time.Second, Failures: 1, GiveUpAfter: 5 * time.Second, Periodic: true,
			Serving: func() bool { return true },
			Changed: func(why error) { verdict = why },
			Check:   func(context.Context, bool) error { return illness },
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for range 2 {
			if began := time.Now(); !m.Run(ctx) || time.Since(began) != 6*time.Second {
				t.Fatalf("it returned after %s", time.Since(began))
			}
		}
		if illness = nil; m.Run(ctx) || verdict != nil {
			t.Errorf("it gave up on a healthy app, with the verdict %v", verdict)
		}
	})
}

func TestWhenAnAppIsUnhealthy(t *testing.T) {
	type period struct{ from, to int } // in seconds
	for name, c := range map[string]struct {
		frozen, failing, drained period
		takes, giveUpAfter       time.Duration
		unansweredAt             int // if set, the checks are not periodic
		want                     string
		wantChecks               int
	}{
		"frozen, and back":                 {frozen: period{3, 21}, want: "unhealthy 10s, healthy 21s"},
		"failing, and back":                {failing: period{3, 21}, want: "unhealthy 8s, healthy 22s"},
		"two failures":                     {failing: period{3, 7}},
		"a check that is merely slow":      {takes: 5 * time.Second},
		"a drain that fails the checks":    {failing: period{3, 31}, drained: period{3, 31}},
		"a drain that begins in a check":   {frozen: period{3, 31}, drained: period{9, 31}},
		"idle":                             {frozen: period{3, 99}, unansweredAt: 99},
		"a slow request":                   {unansweredAt: 5, wantChecks: 1},
		"frozen under a request":           {frozen: period{3, 21}, unansweredAt: 5, want: "unhealthy 11s, healthy 21s", wantChecks: 3},
		"unhealthy for too long":           {frozen: period{3, 99}, giveUpAfter: 7 * time.Second, want: "unhealthy 10s, gave up 17s"},
		"back in time":                     {failing: period{3, 11}, giveUpAfter: 7 * time.Second, want: "unhealthy 8s, healthy 12s"},
		"drained while unhealthy, and ill": {failing: period{3, 99}, drained: period{9, 31}, giveUpAfter: 7 * time.Second, want: "unhealthy 8s, gave up 39s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, checks := time.Now(), 0
			at := func(second int) time.Time { return began.Add(time.Duration(second) * time.Second) }
			in := func(p period) bool { return !time.Now().Before(at(p.from)) && time.Now().Before(at(p.to)) }
			var story []string
			tell := func(what string) { story = append(story, fmt.Sprint(what, " ", time.Since(began))) }
			unanswered := make(chan struct{}, 1)
			if c.unansweredAt > 0 {
				defer time.AfterFunc(time.Until(at(c.unansweredAt)), func() { unanswered <- struct{}{} }).Stop()
			}
			m := Monitor{
				Interval: 2 * time.Second, Failures: 3, GiveUpAfter: c.giveUpAfter, Periodic: c.unansweredAt == 0, Unanswered: unanswered,
				Serving: func() bool { return !in(c.drained) },
				Changed: func(why error) { tell(map[bool]string{true: "healthy", false: "unhealthy"}[why == nil]) },
				Check: func(ctx context.Context, _ bool) error {
					takes := c.takes
					if checks++; in(c.failing) {
						return errors.New("status 500")
					} else if in(c.frozen) {
						takes = time.Until(at(c.frozen.to))
					}
					select {
					case <-time.After(takes):
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				},
			}
			ctx, cancel := context.WithDeadline(t.Context(), at(61))
			defer cancel()
			if m.Run(ctx) {
				tell("gave up")
			}
			if got := strings.Join(story, ", "); got != c.want || !m.Periodic && checks != c.wantChecks {
				t.Errorf("%s: %q after %d checks, want %q", name, got, checks, c.want)
			}
		})
	}
}
