package polls

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

// watch runs one probe for a while on a server that is running, and returns the log.
func watch(t *testing.T, probe config.Wait, duration time.Duration) (*Set, string) {
	var log strings.Builder
	probe.Timeout = time.Second
	set := New(Config{Hooks: []config.Hook{{Name: "db", Wait: &probe}}, State: func() drain.State { return drain.Running }, Log: slog.New(slog.NewTextHandler(&log, nil))})
	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	started := make(chan struct{})
	close(started)
	set.Run(ctx, started)
	return set, log.String()
}

// counts gives each in turn, and then the last. A negative one fails.
func counts(list ...int) func(context.Context) (int, error) {
	return func(context.Context) (int, error) {
		count := list[0]
		if list = list[min(1, len(list)-1):]; count < 0 {
			return 0, errors.New("down")
		}
		return count, nil
	}
}

func TestOnlyDoubtThatLastsIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		seen           []int
		warnings, last int
		unknown        bool
	}{
		{seen: []int{0, 1, 0, 2, 0}},
		{seen: []int{1}, warnings: 1, last: 1},
		{seen: []int{1, 1, 2}, warnings: 2, last: 2},
		{seen: []int{3, -1}, warnings: 1, last: 3, unknown: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			set, log := watch(t, config.Wait{InDoubt: true, Count: counts(c.seen...)}, time.Minute+time.Second)
			if last, err := set.InDoubt()[0].Last(); last != c.last || (err != nil) != c.unknown || strings.Count(log, "WARN") != c.warnings {
				t.Errorf("%v: last = %d, error = %v, log:\n%s", c.seen, last, err, log)
			}
		})
	}
}

func TestDoubtOfLongStandingIsNoCommitInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, _ := watch(t, config.Wait{InDoubt: true, Count: counts(2, 2, 3)}, watchInterval+time.Second)
		if count, err := set.InDoubt()[0].Recent().Once(t.Context()); count != 1 || err != nil {
			t.Errorf("count = %d, error = %v", count, err)
		}
	})
}

func TestAProbeThatNeverMatchesIsWarnedOfOnceAfterAMinute(t *testing.T) {
	for duration, want := range map[time.Duration]int{59 * time.Second: 0, 24 * time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			set, log := watch(t, config.Wait{Count: counts(0), Unmatched: func() error { return errors.New("no such name") }}, duration)
			if strings.Count(log, "no such name") != want || len(set.Notes()) != 1 {
				t.Errorf("after %s: notes = %q, log:\n%s", duration, set.Notes(), log)
			}
		})
	}
}
