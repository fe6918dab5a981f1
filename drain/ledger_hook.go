package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Hook returns the hook that refuses new work and waits for what l has
// admitted. Whatever is under way when the wait is cut short is abandoned,
// even though it might still finish: nobody will be there to know.
func (l *Ledger) Hook(name string, layer Layer) Hook {
	return Hook{
		Name:       name,
		Layer:      layer,
		Essential:  true,
		PreSuspend: func(context.Context, *Step) error { l.Record(); return nil },
		Resume:     func(context.Context, *Step) error { l.reopen(); return nil },
		Suspend: func(ctx context.Context, step *Step) error {
			err := l.Wait(ctx, step)
			l.Settle(step)
			return err
		},
	}
}

// Wait refuses new work and blocks until none is under way or ctx ends.
func (l *Ledger) Wait(ctx context.Context, step *Step) error {
	l.mu.Lock()
	l.refusing = true
	if l.pending.Len() == 0 {
		l.mu.Unlock()
		return nil
	}
	if l.emptied == nil {
		l.emptied = make(chan struct{})
	}
	emptied := l.emptied
	l.mu.Unlock()

	if ctx.Err() == nil {
		step.WaitFor(l.describe)
	}
	select {
	case <-emptied:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Settle reports to step what has finished or been lost since the drain began,
// and abandons what is still under way.
func (l *Ledger) Settle(step *Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.pending.Front(); e != nil; e = e.Next() {
		t := e.Value.(*Ticket)
		if t.settled = true; l.recording {
			l.lose(t.work)
		}
	}
	step.Finished(l.finished)
	step.Abandon(l.lost...)
	step.addCancelled(l.cancelled)
	l.recording, l.finished, l.cancelled, l.lost = false, 0, 0, nil
}

// Waive stops counting what is still under way as anything that could be lost.
func (l *Ledger) Waive() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recording = false
}

// Record begins to count what finishes and what is lost, as a drain's first pass does.
func (l *Ledger) Record() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.abandoned.Front(); e != nil && !l.recording; e = e.Next() {
		l.lose(e.Value.(*Ticket).work)
	}
	l.recording = true
}

func (l *Ledger) reopen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing, l.recording, l.finished, l.cancelled, l.lost = false, false, 0, 0, nil
	for e := l.pending.Front(); e != nil; e = e.Next() {
		e.Value.(*Ticket).settled = false
	}
}

// describe gives "3 requests on :8080, oldest 12s".
func (l *Ledger) describe() (int, string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() == 0 {
		return 0, ""
	}
	work := make([]Work, 0, l.pending.Len())
	for e := l.pending.Front(); e != nil; e = e.Next() {
		work = append(work, e.Value.(*Ticket).work)
	}
	oldest := time.Since(l.pending.Front().Value.(*Ticket).since)
	return len(work), fmt.Sprintf("%s, oldest %s", Summarize(work), roughly(oldest))
}

// Summarize counts work by kind and place: "3 requests on :8080, 1 transaction".
func Summarize(work []Work) string {
	var groups []Work
	counts := make(map[Work]int)
	for _, w := range work {
		group := Work{Kind: w.Kind, Place: w.Place}
		if counts[group] == 0 {
			groups = append(groups, group)
		}
		counts[group] += max(w.Count, 1)
	}
	phrases := make([]string, len(groups))
	for i, group := range groups {
		phrases[i] = plural(counts[group], group.Kind)
		if group.Place != "" {
			phrases[i] += " on " + group.Place
		}
	}
	return strings.Join(phrases, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// roughly rounds d to what an administrator would say.
func roughly(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < 5*time.Second:
		return d.Round(100 * time.Millisecond)
	default:
		return d.Round(time.Second)
	}
}

// cutShort tells whether err is a reason for an action's context to end.
func cutShort(err error) bool {
	return errors.Is(err, ErrOutOfTime) || errors.Is(err, ErrHookTimeout)
}
