package locallog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// slack is by how much a file may exceed twice what it needs.
	slack = 4 << 20
	// spareRoom is kept free in the file, to compact it on a full disk once little is left in it.
	spareRoom = 64 << 10
	// copySize is how much of a draft is flushed at a time. It is more than a batch
	// holds, so that a draft catches up with any writer.
	copySize = 2 * batchSize

	retryWhenFull   = time.Second
	retryAfterError = time.Minute
)

var errNoRoom = fmt.Errorf("%w for a new copy of %s", syscall.ENOSPC, fileName)

// A compactor drops the records that later ones have replaced.
type compactor struct {
	wake chan struct{}
	stop func() // and wait
}

func (f *folder) startCompactor() {
	wake := make(chan struct{}, 1)
	stop := wait.Go(context.Background(), func(ctx context.Context) {
		_ = os.Remove(f.target() + ".new") // left by a crash
		for failing := false; ctx.Err() == nil; {
			err := f.compact(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				f.logger.Warn("cannot shrink the data file, and will try again", "path", f.file(), "error", err)
			}
			woken, retry := wake, (<-chan time.Time)(nil)
			if failing = err != nil; errors.Is(err, errNoRoom) {
				woken, retry = nil, time.After(retryWhenFull)
			} else if failing {
				woken, retry = nil, time.After(retryAfterError)
			}
			select {
			case <-woken:
			case <-retry:
			case <-ctx.Done():
			}
		}
	})
	f.compactor = &compactor{wake, stop}
}

func (f *folder) wakeCompactor() {
	if f.needsCompaction() {
		wait.Wake(f.compactor.wake)
	}
}

// needed is the size of a file without replaced records.
func (f *folder) needed() int64 {
	return recordsAt + f.contents.size + f.contents.deletions + spareRoom
}

func (f *folder) replaced() int64 { return f.data.header.End - recordsAt - f.contents.size }

func (f *folder) needsCompaction() bool {
	return f.data.size > 2*f.needed()+slack || f.cramped && f.replaced() > f.needed()/4
}

func (f *folder) compact(ctx context.Context) error {
	f.mu.Lock()
	needsCompaction := f.needsCompaction()
	f.mu.Unlock()
	if !needsCompaction {
		return nil
	}
	err := f.rewrite(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.compactInPlace() {
		return nil
	}
	return err
}

// target is the file itself, if its name is a link.
func (f *folder) target() string {
	if path, err := filepath.EvalSymlinks(f.file()); err == nil {
		return path
	}
	return f.file()
}

// rewrite writes the contents to a draft, which then takes the file's place. Until
// then a crash or a failure changes nothing. Writes go on meanwhile.
func (f *folder) rewrite(ctx context.Context) error {
	target := f.target()
	draft, err := f.newDraft(target)
	if err != nil {
		_ = os.Remove(target + ".new")
		return err
	}
	f.mu.Lock()
	f.changed = map[key]struct{}{}
	err = f.fill(ctx, draft)
	if err == nil {
		err = os.Rename(draft.path, target)
	}
	unused := draft
	if f.changed = nil; err == nil {
		draft.path, draft.unsureName = target, true // which the next write settles
		f.data, unused, f.cramped = draft, f.data, false
	}
	f.mu.Unlock()
	if err != nil {
		_ = os.Remove(draft.path)
	}
	if unused != nil {
		_ = unused.Close() // it has no name; freeing its blocks takes a while
	}
	return err
}

func (f *folder) newDraft(target string) (*dataFile, error) {
	path := target + ".new"
	_ = os.Remove(path) // an earlier attempt's
	f.mu.Lock()
	needed := f.needed()
	f.mu.Unlock()
	// Finding out by trying would fill the disk for everybody, again and again.
	var disk syscall.Statfs_t
	if syscall.Statfs(filepath.Dir(path), &disk) == nil && disk.Blocks > 0 && disk.Bfree*uint64(disk.Bsize) < uint64(needed) {
		return nil, errNoRoom
	}
	if err := writePreamble(path); err != nil {
		return nil, err
	}
	draft, err := f.openLocked(path, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	if old, err := os.Stat(target); err == nil {
		owner := old.Sys().(*syscall.Stat_t)
		_ = draft.Chown(int(owner.Uid), int(owner.Gid)) // if we may
		_ = draft.Chmod(old.Mode().Perm())
	}
	draft.header = draft.header.emptyAt(recordsAt)
	return draft, nil
}

// fill is called with mu held. It lets go of it now and then, and returns with a
// draft that equals the file.
func (f *folder) fill(ctx context.Context, draft *dataFile) (err error) {
	var records []record
	var size int64
	add := func(k key) (full bool) {
		records = append(records, record{k, f.contents.values[k]})
		size += records[len(records)-1].size()
		return size >= copySize
	}
	write := func() error {
		draft.header, err = draft.write(draft.header, records)
		records, size = records[:0], 0
		return errors.Join(err, ctx.Err())
	}
	// What this loop misses or sees too early is in f.changed.
	for k := range f.contents.values {
		if add(k) {
			if err := f.unlocked(write); err != nil {
				return err
			}
		}
	}
	reserve := f.contents.deletions + spareRoom
	if err := f.unlocked(func() error { return errors.Join(write(), draft.reserve(reserve)) }); err != nil {
		return err
	}
	// From here on it takes turns with the writer, who could otherwise stay ahead for ever.
	for {
		for k := range f.changed {
			if delete(f.changed, k); add(k) {
				break
			}
		}
		if err := write(); err != nil {
			return err
		}
		if len(f.changed) == 0 {
			break
		}
		_ = f.unlocked(func() error { runtime.Gosched(); return nil })
	}
	if f.data != nil {
		draft.header.Counters = f.data.header.Counters
	}
	if err := draft.grow(draft.header.End + f.contents.deletions + spareRoom); err != nil {
		return err
	}
	return draft.commit(draft.header)
}

// reserve makes room after the records, and flushes it.
func (d *dataFile) reserve(room int64) error {
	if err := d.grow(d.header.End + room); err != nil {
		return err
	}
	return d.flush(d.File)
}

func (f *folder) unlocked(do func() error) error {
	f.mu.Unlock()
	defer f.mu.Lock()
	return do()
}

// compactInPlace needs no room on the disk, but works only if the contents fit
// into the file's own. It copies them to the end and then to the front, so that it
// never overwrites a record that counts. The caller holds mu.
func (f *folder) compactInPlace() (done bool) {
	d, size := f.data, f.contents.size
	frontIsFree := size <= d.header.Start-recordsAt
	if f.replaced() == 0 || size > copySize || !frontIsFree && size > d.size-d.header.End {
		return false
	}
	var records []record
	for k, v := range f.contents.values {
		records = append(records, record{k, v})
	}
	if !frontIsFree && d.store(d.header.emptyAt(d.header.End), records) != nil || d.store(d.header.emptyAt(recordsAt), records) != nil {
		return false
	}
	// Some room is kept: on a full disk it would not come back.
	if keep := f.needed() + slack/4; keep < d.size && d.Truncate(keep) == nil {
		d.size = keep
	}
	f.cramped = false
	return true
}
