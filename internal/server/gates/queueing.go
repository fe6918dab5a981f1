package gates

import (
	"sync"
	"time"
)

// joinLimit is how long a starting member's gates queue requests, in the hope of
// learning of a peer that can take them.
const joinLimit = 2 * time.Second

// Queueing decides when the gates queue work that nobody can take, in place of
// refusing it.
type Queueing struct {
	apply func(all, http bool)

	mu          sync.Mutex
	timer       *time.Timer
	on, forJoin bool
	asBackup    bool
}

// QueueFor queues for limit, or until StopQueueing if that is negative.
func (q *Queueing) QueueFor(limit time.Duration) { q.change(func() { q.begin(limit) }) }

// StopQueueing leaves a backup's queueing alone.
func (q *Queueing) StopQueueing() { q.change(q.end) }

// QueueUntilJoined queues until Joined, for a short time at most.
func (q *Queueing) QueueUntilJoined() {
	q.change(func() {
		q.begin(joinLimit)
		q.forJoin = true
	})
}

// Joined leaves a restart's queueing alone.
func (q *Queueing) Joined() {
	q.change(func() {
		if q.forJoin {
			q.end()
		}
	})
}

// QueueAsBackup has HTTP gates queue whatever else is said: the live member
// refuses requests before the news of its stop arrives.
func (q *Queueing) QueueAsBackup(backup bool) { q.change(func() { q.asBackup = backup }) }

func (q *Queueing) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if edit(); q.apply != nil {
		q.apply(q.on, q.asBackup)
	}
}

func (q *Queueing) begin(limit time.Duration) {
	q.end()
	if q.on = true; limit < 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(limit, func() {
		q.change(func() {
			if q.timer == timer {
				q.end()
			}
		})
	})
	q.timer = timer
}

func (q *Queueing) end() {
	if q.timer != nil {
		q.timer.Stop()
	}
	q.timer, q.on, q.forJoin = nil, false, false
}
