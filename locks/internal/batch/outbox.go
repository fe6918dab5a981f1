package batch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// window is how many batches may be on their way. What comes meanwhile gathers
// into the next, so the busier a member is, the larger its batches are.
const window = 2

// An Outbox holds one run's unapplied commands. One goroutine sends them.
type Outbox struct {
	ready chan struct{}

	mu       sync.Mutex
	commands []*machine.Command // numbered, in order
	sent     int                // how many of them
	inFlight []uint64           // the last number of each batch on its way
	// Commands about leases have no number. They overtake the others, and only
	// the latest about each run is kept.
	urgent  []*machine.Command
	renewal *machine.Command // the last one, to send again on a new route
	suspect bool
	gathering
}

// NewOutbox returns an empty Outbox.
func NewOutbox() *Outbox {
	o := &Outbox{ready: make(chan struct{}, 1)}
	o.timer = time.AfterFunc(gatherTime, o.giveUpGathering)
	return o
}

// Add queues c. The first command of a run replaces those of the run before.
func (o *Outbox) Add(c *machine.Command) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch c.Number {
	case 0:
		o.addUrgent(c)
	case 1:
		o.commands, o.sent, o.inFlight = []*machine.Command{c}, 0, nil
		o.urgent, o.renewal = nil, nil
	default:
		o.commands = append(o.commands, c)
		o.expected = max(o.expected, len(o.commands))
	}
	o.wake()
}

func (o *Outbox) addUrgent(c *machine.Command) {
	if c.Op == machine.OpRenew {
		o.renewal = c
	}
	o.urgent = append(slices.DeleteFunc(o.urgent, func(old *machine.Command) bool { return old.Target == c.Target }), c)
}

func (o *Outbox) wake() {
	if len(o.urgent) > 0 || o.maySend() {
		wait.Wake(o.ready)
	}
}

func (o *Outbox) maySend() bool {
	return o.sent < len(o.commands) && len(o.inFlight) < window && !o.awaitsMore()
}

// Next waits for a batch to send. It returns nil once ctx has ended.
func (o *Outbox) Next(ctx context.Context) []byte {
	for ctx.Err() == nil {
		if batch := o.take(); batch != nil {
			return batch
		}
		select {
		case <-o.ready:
		case <-ctx.Done():
		}
	}
	return nil
}

func (o *Outbox) take() (batch []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.urgent {
		batch = add(batch, c)
	}
	o.urgent = nil
	if o.maySend() {
		o.endGathering()
		for ; o.sent < len(o.commands) && len(batch) < fullSize; o.sent++ {
			batch = add(batch, o.commands[o.sent])
		}
		o.inFlight = append(o.inFlight, o.commands[o.sent-1].Number)
	}
	return batch
}

// Settle forgets the commands of run up to the number applied.
func (o *Outbox) Settle(run machine.RunID, applied uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.commands) == 0 || o.commands[0].Run != run || o.commands[0].Number > applied {
		return
	}
	done := min(int(applied-o.commands[0].Number)+1, len(o.commands))
	clear(o.commands[:done])
	o.commands, o.sent = o.commands[done:], max(o.sent-done, 0)
	o.inFlight = slices.DeleteFunc(o.inFlight, func(last uint64) bool { return last <= applied })
	o.suspect = false
	o.beginGathering()
	o.wake()
}

// Rewind makes Next start again from the first command that is not applied.
func (o *Outbox) Rewind() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sent, o.inFlight, o.suspect = 0, nil, false
	if o.renewal != nil {
		o.addUrgent(o.renewal)
	}
}

// Stalled tells whether commands have been on their way since the last call,
// with none of them applied.
func (o *Outbox) Stalled() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	stalled := o.suspect
	o.suspect = o.sent > 0
	return stalled
}
