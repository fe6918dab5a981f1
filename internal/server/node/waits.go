package node

import (
	"slices"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// What a status names in place of a hook, for waits outside the stack.
const (
	readyWait     = "ready"
	turnWait      = "min-ready"
	standbyWait   = "standby"
	databaseWait  = "database"
	directoryWait = "directory"
	restartWait   = "restart"
)

// waits are what the node waits for outside of any hook.
type waits struct {
	mu  sync.Mutex
	all []drain.Waiting // oldest first
}

// set tells whether this is news.
func (w *waits) set(name string, count int, text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	wait := drain.Waiting{Hook: name, Count: count, Text: text}
	i := slices.IndexFunc(w.all, func(old drain.Waiting) bool { return old.Hook == name })
	if i < 0 {
		w.all = append(w.all, wait)
		return true
	}
	news := w.all[i] != wait
	w.all[i] = wait
	return news
}

func (w *waits) clear(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.all = slices.DeleteFunc(w.all, func(old drain.Waiting) bool { return old.Hook == name })
}

// current returns the newest, which the older ones are waiting for, or nil.
func (w *waits) current() *drain.Waiting {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.all) == 0 {
		return nil
	}
	return new(w.all[len(w.all)-1])
}

// waitFor shows a wait in the status until it is cleared, and logs it.
func (n *node) waitFor(name, what string) {
	if text := "waiting for " + what; n.waits.set(name, 1, text) {
		n.Log.Info(text)
		n.notifier.Status(text)
	}
}
