package app

import (
	"slices"
	"sync"
)

// maxForeignNames bounds the warnings of processes that we may not signal.
const maxForeignNames = 20

// WarnOfOtherAccounts looks for processes that we may not signal. It warns once
// for each program, since a spawner may run one for each client.
func (r *Run) WarnOfOtherAccounts() {
	foreign, killable := r.Foreign()
	consequence := "neither a stop nor fencing can end it; run the supervisor as root, or delegate its cgroup"
	if killable {
		consequence = "it gets no stop signal, and is killed through the cgroup"
	}
	for _, p := range foreign {
		if r.launcher.warned.add(p.Name) {
			r.launcher.Log.Warn(nameProcess(p) + " runs under another account, so " + consequence)
		}
	}
}

type foreignNames struct {
	mu   sync.Mutex
	seen []string
}

func (f *foreignNames) add(name string) (added bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if added = len(f.seen) < maxForeignNames && !slices.Contains(f.seen, name); added {
		f.seen = append(f.seen, name)
	}
	return added
}
