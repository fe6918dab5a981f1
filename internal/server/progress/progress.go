// Package progress shows what a supervisor waits for outside of any hook.
package progress

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// The waits. A status has these names in place of a hook's.
const (
	Ready     = "ready"
	Turn      = "min-ready"
	Standby   = "standby"
	Database  = "database"
	Directory = "directory"
	Restart   = "restart"
	Backoff   = "back-off"
	Deploy    = "deploy"
	Verify    = "verify"
	Member    = "member"
)

// A Board lists the waits that are going on.
type Board struct {
	log *slog.Logger
	// Notify tells the service manager of a wait.
	Notify func(text string)

	mu    sync.Mutex
	waits []drain.Waiting // oldest first
}

// New returns an empty Board. notify gets the lines that it logs.
func New(log *slog.Logger, notify func(text string)) *Board {
	return &Board{log: log, Notify: notify}
}

// Set shows a wait until it is cleared, and tells whether that changes anything.
func (b *Board) Set(name string, count int, text string) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait := drain.Waiting{Hook: name, Count: count, Text: text}
	i := slices.IndexFunc(b.waits, func(old drain.Waiting) bool { return old.Hook == name })
	if i < 0 {
		b.waits = append(b.waits, wait)
		return true
	}
	changed, b.waits[i] = b.waits[i] != wait, wait
	return changed
}

// WaitFor is Set, and logs a change.
func (b *Board) WaitFor(name, what string) {
	if text := "waiting for " + what; b.Set(name, 1, text) {
		b.Log(text)
	}
}

// Log tells the log and the service manager of a wait.
func (b *Board) Log(text string) {
	b.log.Info(text)
	b.Notify(text)
}

// Clear ends a wait.
func (b *Board) Clear(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waits = slices.DeleteFunc(b.waits, func(old drain.Waiting) bool { return old.Hook == name })
}

// Current returns the newest wait, on which the older ones depend, or nil.
func (b *Board) Current() *drain.Waiting {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waits) == 0 {
		return nil
	}
	return new(b.waits[len(b.waits)-1])
}
