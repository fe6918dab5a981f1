// Package standby lets one of several servers be live, by a lock on a file that
// they share. A network file system can lose a lock without a word, so the
// holder also beats in the file, and a successor trusts only silence or a mark
// of clean release.
package standby

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// pollInterval stands in for a blocking lock, which cannot be cancelled and
	// which NFS may grant half a minute late.
	pollInterval  = 40 * time.Millisecond
	beatsPerLease = 10
	// hangTime is how long a call that was cancelled may take to notice.
	hangTime = time.Second
)

var (
	errReplaced    = errors.New("the file was removed or replaced")
	errOverwritten = errors.New("someone else has written to the file")
)

// Config says how to take a lock. Its functions must be quick.
type Config struct {
	Path, Member string
	Lease        time.Duration
	// Waiting gets a phrase to follow "waiting for".
	Waiting func(what string)
	// Renewed says that the lock is proven, with a lease that began at since.
	Renewed func(since time.Time)
	// Lost is called once, if the lock can no longer be proven.
	Lost func(error)
}

// Lock is held until Release.
type Lock struct {
	config Config
	file   *os.File
	// reader stays open between reads, to keep a descriptor for the next.
	reader *os.File
	record record
	lapse  *time.Timer
	stop   func() // ends the beats, and waits for the last

	mu   sync.Mutex
	lost bool
}

// Acquire waits until this server is the live one. It returns when ctx ends
// even if the storage hangs, and the process should then exit.
func Acquire(ctx context.Context, config Config) (*Lock, error) {
	patient, cancel := wait.Extended(ctx, hangTime)
	defer cancel()
	var lock *Lock
	if err := wait.Call(patient, func() (err error) { lock, err = acquire(ctx, config); return err }); err != nil {
		return nil, err
	}
	return lock, nil
}

func acquire(ctx context.Context, config Config) (*Lock, error) {
	for {
		l := &Lock{config: config}
		err := l.take(ctx)
		if err == nil {
			l.stop = wait.Go(context.Background(), l.keep)
			return l, nil
		}
		_ = l.close()
		if outOfDescriptors(err) {
			config.Waiting(fmt.Sprintf("a file descriptor with which to open %s", config.Path))
		} else if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, errReplaced) && !errors.Is(err, errOverwritten) {
			return nil, fmt.Errorf("cannot use --standby-file %s: %w", config.Path, err)
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func (l *Lock) close() error {
	_ = l.reader.Close()
	return l.file.Close()
}

func pause(ctx context.Context) error {
	if !wait.Sleep(ctx, pollInterval) {
		return context.Cause(ctx)
	}
	return nil
}

func (l *Lock) take(ctx context.Context) (err error) {
	if l.file, err = os.OpenFile(l.config.Path, os.O_RDWR|os.O_CREATE, 0o660); err != nil {
		return err
	}
	// flock, since it lasts while any copy of the descriptor does: the guard's.
	if err := syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if data, _, readErr := l.read(); readErr == nil {
			holder, _ := parseRecord(data) // only for its name
			l.config.Waiting(fmt.Sprintf("the lock on %s, which %s has", l.config.Path, holder.name()))
		}
		return err
	}
	inode, released, err := l.awaitSilence(ctx)
	if err != nil {
		return err
	}
	l.record = record{Kind: kind, Format: format, Member: l.config.Member, Run: rand.Text(), Inode: inode, LeaseMS: l.config.Lease.Milliseconds()}
	if err := l.write(); err != nil {
		return err
	}
	// Reading the claim back shows a rival whose lock does not exclude ours, and
	// a file that was replaced while this process stood still.
	if !released {
		if err := pause(ctx); err != nil {
			return err
		}
	}
	since := time.Now()
	if err := l.amend(func(r *record) { r.Beat++ }); err != nil {
		return err
	}
	l.lapse = time.AfterFunc(time.Until(since.Add(roster.LapseAfter(l.config.Lease))), func() {
		l.lose(errors.New("a heartbeat was not written in time"))
	})
	l.config.Renewed(since)
	return nil
}

// awaitSilence returns once no earlier holder's app can be alive. An empty file
// proves nothing: it may have been deleted under a live holder.
func (l *Lock) awaitSilence(ctx context.Context) (inode uint64, released bool, err error) {
	var last []byte
	var since time.Time
	for {
		data, inode, err := l.read()
		if err != nil {
			return 0, false, err
		}
		if since.IsZero() || !bytes.Equal(data, last) {
			last, since = data, time.Now()
		}
		before, err := parseRecord(data)
		if err != nil {
			return 0, false, err
		}
		lease := max(l.config.Lease, time.Duration(before.LeaseMS)*time.Millisecond)
		// The mark in a copy of the file says nothing about the original.
		if released := before.Released && before.Inode == inode; released || time.Since(since) >= lease {
			return inode, released, nil
		}
		l.config.Waiting(fmt.Sprintf("%s of silence in %s, which has no mark of a clean release", lease, l.config.Path))
		if err := pause(ctx); err != nil {
			return 0, false, err
		}
	}
}

// read opens the path afresh, which is what makes NFS look at the server.
func (l *Lock) read() (data []byte, inode uint64, err error) {
	_ = l.reader.Close() // nil the first time
	current, err := os.Open(l.config.Path)
	l.reader = current
	if errors.Is(err, os.ErrNotExist) {
		return nil, 0, errReplaced
	} else if err != nil {
		return nil, 0, err
	}
	found, err := current.Stat()
	ours, ourErr := l.file.Stat()
	if err := errors.Join(err, ourErr); errors.Is(err, syscall.ESTALE) || err == nil && !os.SameFile(found, ours) {
		return nil, 0, errReplaced
	} else if err != nil {
		return nil, 0, err
	}
	if !found.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	data, err = io.ReadAll(io.LimitReader(current, recordSize+1))
	return data, found.Sys().(*syscall.Stat_t).Ino, err
}

func (l *Lock) write() error {
	if _, err := l.file.WriteAt(l.record.encode(), 0); err != nil {
		return err
	}
	return l.file.Sync()
}

// amend writes the next record, if the file still has the last.
func (l *Lock) amend(edit func(*record)) error {
	data, _, err := l.read()
	if err != nil {
		return err
	}
	if !bytes.Equal(data, l.record.encode()) {
		return errOverwritten
	}
	edit(&l.record)
	return l.write()
}

func (l *Lock) keep(ctx context.Context) {
	for range wait.Ticks(ctx, l.config.Lease/beatsPerLease) {
		since := time.Now()
		if err := l.amend(func(r *record) { r.Beat++ }); outOfDescriptors(err) {
			// That says nothing of the lock. It lapses unless a later beat proves it.
			if l.isLost() {
				return
			}
			continue
		} else if err != nil {
			l.lose(err)
		}
		if !l.renew(since) {
			return
		}
	}
}

func (l *Lock) renew(since time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost || !l.lapse.Stop() {
		return false
	}
	l.lapse.Reset(time.Until(since.Add(roster.LapseAfter(l.config.Lease))))
	l.config.Renewed(since)
	return true
}

func (l *Lock) isLost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

func (l *Lock) lose(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.lost {
		l.lost = true
		l.config.Lost(fmt.Errorf("lost the lock on %s: %w", l.config.Path, why))
	}
}

// File is the locked file. A process that inherits it holds the lock too.
func (l *Lock) File() *os.File { return l.file }

// Release is for when the app is dead. It lets the next server start at once,
// unless the lock was lost or the storage does not answer before ctx ends.
func (l *Lock) Release(ctx context.Context) error {
	released := make(chan error, 1)
	go func() {
		l.stop()
		l.mu.Lock()
		lost := l.lost || !l.lapse.Stop()
		l.lost = true
		l.mu.Unlock()
		var err error
		if !lost {
			err = l.amend(func(r *record) { r.Released = true })
		}
		released <- errors.Join(err, l.close())
	}()
	select {
	case err := <-released:
		return err
	case <-ctx.Done():
		return fmt.Errorf("cannot mark %s as released: %w", l.config.Path, context.Cause(ctx))
	}
}
