package node

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

const (
	// unmatchedPatience lets an app that connects on first use do so.
	unmatchedPatience = time.Minute
	longestMatchPause = 5 * time.Minute
)

// watchForMatches polls each probe that selects sessions by name until it has
// seen one. At a stop alone, a wrong name and a pool that has closed look alike.
func (n *node) watchForMatches(ctx context.Context) error {
	select {
	case <-n.started:
	case <-ctx.Done():
		return nil
	}
	var watches sync.WaitGroup
	for _, h := range n.Settings.Hooks {
		if h.Wait != nil && h.Wait.Unmatched != nil {
			watches.Go(func() { n.watchForMatch(ctx, h) })
		}
	}
	watches.Wait()
	return nil
}

func (n *node) watchForMatch(ctx context.Context, h config.Hook) {
	var failed, unmatched sync.Once
	poll := n.poll(h, "")
	for waited := time.Duration(0); ; {
		pause := defaultWatchInterval
		if n.life.State() == drain.Running {
			_, err := poll.Once(ctx)
			switch reason := h.Wait.Unmatched(); {
			case ctx.Err() != nil, err == nil && reason == nil:
				return
			case err != nil:
				failed.Do(func() { n.Log.Warn("a probe fails, which would hold up a stop", "hook", h.Name, "error", err) })
			case waited >= unmatchedPatience:
				unmatched.Do(func() { n.Log.Warn(unmatchedNote(h, reason)) })
			}
			pause = min(max(waited, time.Second), longestMatchPause)
			waited += pause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// unmatchedNotes are for the report of a stop.
func (n *node) unmatchedNotes() (notes []string) {
	for _, h := range n.Settings.Hooks {
		if h.Wait == nil || h.Wait.Unmatched == nil {
			continue
		}
		if reason := h.Wait.Unmatched(); reason != nil {
			notes = append(notes, unmatchedNote(h, reason))
		}
	}
	return notes
}

func unmatchedNote(h config.Hook, reason error) string {
	return fmt.Sprintf("hook %q may not see the app's transactions: %v", h.Name, reason)
}
