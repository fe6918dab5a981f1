package gates

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenTheGatesQueue(t *testing.T) {
	for name, c := range map[string]struct {
		story     func(*Queueing)
		all, http bool
	}{
		"within the limit":                {story: func(q *Queueing) { q.QueueFor(time.Minute); time.Sleep(59 * time.Second) }, all: true},
		"past the limit":                  {story: func(q *Queueing) { q.QueueFor(time.Minute); time.Sleep(61 * time.Second) }},
		"no limit replaces one":           {story: func(q *Queueing) { q.QueueFor(time.Second); q.QueueFor(-1); time.Sleep(time.Hour) }, all: true},
		"a member that is joining":        {story: func(q *Queueing) { q.QueueUntilJoined() }, all: true},
		"a member that has joined":        {story: func(q *Queueing) { q.QueueUntilJoined(); q.Joined() }},
		"a member that is slow to join":   {story: func(q *Queueing) { q.QueueUntilJoined(); time.Sleep(joinLimit + 1) }},
		"a join leaves a restart's alone": {story: func(q *Queueing) { q.QueueUntilJoined(); q.QueueFor(-1); q.Joined() }, all: true},
		"a backup, whatever else is said": {story: func(q *Queueing) { q.QueueAsBackup(true); q.StopQueueing() }, http: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var all, http bool
			q := &Queueing{apply: func(a, h bool) { all, http = a, h }}
			c.story(q)
			q.mu.Lock()
			defer q.mu.Unlock()
			if all != c.all || http != c.http {
				t.Errorf("%s: all = %v, HTTP = %v", name, all, http)
			}
		})
	}
}
