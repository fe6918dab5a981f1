package work

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

func TestWhatIsBlamedOnTheAppsDeath(t *testing.T) {
	exit, signal := (*Casualties).AppExited, (*Casualties).Signalled
	for name, c := range map[string]struct {
		kind     string
		lost     bool
		gap      time.Duration
		then     func(*Casualties)
		exitCode int
		blamed   int
	}{
		"a request that shutdown code cut":          {"request", true, 9 * time.Second, exit, 0, 1},
		"a request that failed long before":         {"request", true, 11 * time.Second, exit, 1, 0},
		"a transaction that an app gave up":         {"transaction", true, 2 * time.Second, exit, 0, 0},
		"a transaction of an app that crashed":      {"transaction", true, 2 * time.Second, exit, 137, 1},
		"a connection that ended with a crash":      {"WebSocket", false, time.Millisecond, exit, 137, 1},
		"a connection that ended with a clean exit": {"WebSocket", false, time.Millisecond, exit, 0, 0},
		"a request that failed as the signal came":  {"request", true, 20 * time.Millisecond, signal, 0, 1},
		"a request that failed before the signal":   {"request", true, time.Second, signal, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var seen Casualties
			seen.note(drain.Ending{Work: drain.Work{Kind: c.kind}, Admitted: time.Now(), Lost: c.lost})
			time.Sleep(c.gap)
			c.then(&seen)
			if got := len(seen.take(c.exitCode)); got != c.blamed {
				t.Errorf("%s: %d blamed, want %d", name, got, c.blamed)
			}
		})
	}
}
