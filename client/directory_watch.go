package client

import (
	"context"
	"slices"
	"sync"
)

// maxChangedPaths is how far a watcher may fall behind before it is told "/".
const maxChangedPaths = 1024

// directoryListeners are those whom the directory's events concern. The zero value is ready.
type directoryListeners struct {
	watchers sync.Map // of *watcher
	locks    sync.Map // from lockedPath to *DirectoryLock
}

// DirectoryChange tells of a new version. Each path stands for all below it.
type DirectoryChange struct {
	Version uint64
	Paths   []string
}

type watcher struct {
	mu      sync.Mutex
	pending chan DirectoryChange // holds one, into which later ones are merged
}

// Watch calls changed after each change on any node, one call at a time, until
// stop is called or the connection ends. Changes that come during a call are
// told as one. Watch first and then read, and nothing is missed.
func (d *Directory) Watch(changed func(DirectoryChange)) (stop func()) {
	life, cancel := context.WithCancel(context.Background())
	w := &watcher{pending: make(chan DirectoryChange, 1)}
	d.client.directory.watchers.Store(w, nil)
	go func() {
		defer d.client.directory.watchers.Delete(w)
		for life.Err() == nil {
			select {
			case change := <-w.pending:
				changed(change)
			case <-d.client.Done():
				return
			case <-life.Done():
			}
		}
	}()
	return cancel
}

func (l *directoryListeners) changed(change DirectoryChange) {
	for w := range l.watchers.Range {
		w.(*watcher).add(change)
	}
}

func (w *watcher) add(change DirectoryChange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var earlier DirectoryChange
	select {
	case earlier = <-w.pending:
	default:
	}
	change.Paths = append(earlier.Paths, change.Paths...)
	if len(change.Paths) > maxChangedPaths || slices.Contains(change.Paths, "/") {
		change.Paths = []string{"/"}
	}
	w.pending <- change
}
