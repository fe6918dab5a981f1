package raftlog

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

const (
	// flushesPerCall is more than any call of a store needs. So a call that takes
	// this many times as long as another shows a worse disk, not a larger job.
	flushesPerCall = 8
	// timePerByte is allowed on top for a large write: about 32 MB/s.
	timePerByte = 30 * time.Nanosecond
	// leastRoom is the free space below which a disk counts as full.
	leastRoom = 1 << 20
	trialName = "trial"
)

// health judges a disk by the calls that are made to it. Its methods never wait
// for the disk.
type health struct {
	slowAfter, stalledAfter time.Duration

	mu      sync.Mutex
	calls   map[*diskCall]struct{} // under way
	flushes [4]time.Duration       // how long the latest took
	slow    bool
	// warning is the failure of a write that raft can do without. The next trial
	// replaces it.
	warning error
	// blockedUntil is when raft may learn that its entries are stored.
	blockedUntil time.Time
}

type diskCall struct {
	due time.Time // its start, plus the allowance for its size
	err error     // of its last try
}

// A diagnosis is a disk's condition at one moment.
type diagnosis struct {
	disk roster.Disk
	err  error
	// blocked says that a call is stalled, or fails and is being tried again.
	blocked bool
	// waited is how long the oldest call has taken, and flush what each of the
	// latest writes took at least.
	waited, flush time.Duration
}

func newHealth(timeout time.Duration) *health {
	return &health{slowAfter: max(timeout/4, 100*time.Millisecond), stalledAfter: 2 * timeout, calls: map[*diskCall]struct{}{}}
}

func (h *health) begin(bytes int) *diskCall {
	call := &diskCall{due: time.Now().Add(time.Duration(bytes) * timePerByte)}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[call] = struct{}{}
	return call
}

func (h *health) fail(call *diskCall, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call.err = err
}

func (h *health) end(call *diskCall) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.calls, call)
}

// watch makes a call that may stall.
func (h *health) watch(bytes int, call func() error) error {
	defer h.end(h.begin(bytes))
	return call()
}

// timed makes a write that ends with a flush, and notes how long it took.
func (h *health) timed(bytes int, write func() error) error {
	began := time.Now()
	if err := write(); err != nil {
		return err
	}
	took := max(time.Since(began)-time.Duration(bytes)*timePerByte, 0)
	h.mu.Lock()
	defer h.mu.Unlock()
	copy(h.flushes[1:], h.flushes[:])
	h.flushes[0] = took
	// Only when all agree does the verdict change.
	h.slow = slices.Min(h.flushes[:]) > h.slowAfter || h.slow && slices.Max(h.flushes[:]) > h.slowAfter
	return nil
}

func (h *health) warn(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.warning = err
}

// stayBlocked hides for a while that the disk works again.
func (h *health) stayBlocked(period time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.blockedUntil = time.Now().Add(period)
}

func (h *health) blockedFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Until(h.blockedUntil)
}

func (h *health) diagnose() diagnosis {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := diagnosis{flush: slices.Min(h.flushes[:])}
	for call := range h.calls {
		d.waited, d.err = max(d.waited, time.Since(call.due)), cmp.Or(d.err, call.err)
	}
	d.blocked = d.err != nil || d.waited > max(h.stalledAfter, flushesPerCall*d.flush)
	d.err = cmp.Or(d.err, h.warning)
	switch {
	case isFull(d.err), isFull(h.warning):
		d.disk = roster.DiskFull
	case d.err != nil:
		d.disk = roster.DiskFailing
	case d.blocked:
		d.disk = roster.DiskStalled
	case h.slow:
		d.disk = roster.DiskSlow
	}
	return d
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// tryWriting claims leastRoom in folder, flushes one block, and gives all back.
func tryWriting(folder string) error {
	file, err := os.OpenFile(filepath.Join(folder, trialName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// Not every file system can reserve room.
	if err := unix.Fallocate(int(file.Fd()), 0, 0, leastRoom); isFull(err) {
		return &os.PathError{Op: "reserve room in", Path: folder, Err: err}
	}
	if _, err := file.Write(make([]byte, 4096)); err != nil {
		return err
	}
	return file.Sync()
}

// looksFull costs no write, but only a trial knows what this account may use.
func looksFull(folder string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(folder, &fs) == nil && fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < leastRoom
}
