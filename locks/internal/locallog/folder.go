package locallog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	fileName = "state.db"

	// How long a predecessor is given to let go. A default folder is often just
	// shared, and must not slow the start down.
	lockWait         = 2 * time.Second
	optionalLockWait = 50 * time.Millisecond
)

var (
	errBusy    = errors.New("another supervisor is using it")
	errForeign = errors.New("another supervisor has stored data there since this one started: restart to load it")
)

func corrupt(file string, cause error) error {
	return fmt.Errorf("%s is corrupt, and was left as it is: %w. Restore it from a backup, "+
		"or move it away to start without its maps and in-doubt transactions", file, cause)
}

// A folder is the data folder. It is made, locked and opened on first need.
// Calls of its methods do not overlap.
type folder struct {
	path     string
	optional bool
	logger   *slog.Logger
	flush    func(*os.File) error

	lock      *flock.Flock
	readOnly  error      // why the file could not be opened for writing
	compactor *compactor // runs once the file is of the present format and can be written

	mu       sync.Mutex // shared with the compactor
	data     *dataFile
	contents contents
	changed  map[key]struct{} // since a draft was begun, while there is one
	cramped  bool             // the file failed to grow, and has not been compacted since
}

func (f *folder) file() string { return filepath.Join(f.path, fileName) }

// mayStartDespite reports whether a supervisor may start in spite of err.
func (f *folder) mayStartDespite(err error) bool {
	return errors.Is(err, fs.ErrPermission) || f.optional && errors.Is(err, errBusy)
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// load reads what is stored, and creates nothing.
func (f *folder) load() (machine.Stored, error) {
	if _, err := os.Stat(f.path + "/."); absent(err) || f.path == "" {
		return machine.Stored{}, nil
	}
	if err := f.claim(); err != nil {
		return machine.Stored{}, err
	}
	if err := f.open(); err != nil || f.data == nil {
		return machine.Stored{}, err
	}
	stored, err := f.contents.stored(f.data.header.Counters)
	if err != nil {
		return stored, corrupt(f.file(), err)
	}
	return stored, nil
}

// claim locks the folder itself, which takes no file and no right to write.
func (f *folder) claim() error {
	if f.lock != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.lockTimeout())
	defer cancel()
	lock := flock.New(f.path, flock.SetFlag(os.O_RDONLY))
	// Where a folder cannot be locked, as on NFS, the lock on its file has to do.
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return errBusy
	}
	f.lock = lock
	return nil
}

func (f *folder) lockTimeout() time.Duration {
	if f.optional {
		return optionalLockWait
	}
	return lockWait
}

// open reads all of the file, if there is one.
func (f *folder) open() error {
	data, err := f.openLocked(f.file(), os.O_RDWR)
	var readOnly error
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		readOnly = err
		data, err = f.openLocked(f.file(), os.O_RDONLY)
	}
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	var found contents
	if err := data.read(found.apply); err != nil {
		_ = data.Close() // nothing was written
		if errors.Is(err, errNewer) {
			return fmt.Errorf("%s %w. Run that version, or restore the file from a backup", f.file(), err)
		}
		return corrupt(f.file(), err)
	}
	// The last run may have been killed before its last flush, and what is served must not be undone.
	_ = f.flush(data.File) // a disk that fails now is still read
	data.unsureName = true
	f.data, f.contents, f.readOnly = data, found, readOnly
	return nil
}

// store writes u and flushes it, or changes nothing.
func (f *folder) store(u update) error {
	if err := f.establish(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.wakeCompactor()
	if err := f.makeRoom(u.records); err != nil {
		return err
	}
	h := f.data.header
	h.Counters = h.Counters.raised(u.counters)
	if err := f.data.store(h, u.records); err != nil {
		return err
	}
	for _, r := range u.records {
		f.contents.apply(r)
		if f.changed != nil {
			f.changed[r.key] = struct{}{}
		}
	}
	return nil
}

// makeRoom lets nothing be stored unless there is also room to delete it and all
// else. So a deletion, and the end of a transaction, never need the file to grow.
func (f *folder) makeRoom(records []record) error {
	var room, reserve int64
	for _, r := range records {
		if room += r.size(); !r.deletion() {
			room += r.deletionSize()
			reserve = f.contents.deletions + spareRoom
		}
	}
	err := f.data.grow(f.data.header.End + room + reserve)
	if err != nil {
		if f.cramped = true; f.compactInPlace() {
			err = f.data.grow(f.data.header.End + room + reserve)
		}
	}
	return err
}

// establish sees to it that there is a file of the present format to write to.
func (f *folder) establish() error {
	if f.compactor != nil {
		return nil
	}
	if f.data == nil {
		if err := f.openLate(); err != nil {
			return err
		}
	}
	if f.readOnly != nil {
		return f.readOnly
	}
	if f.data == nil || f.data.header.Format != fileFormat {
		if err := f.rewrite(context.Background()); err != nil {
			return err
		}
		_ = syncDir(filepath.Dir(filepath.Clean(f.path))) // it need not be readable
	}
	f.startCompactor()
	return nil
}

// openLate opens a folder that had no data when this run started.
func (f *folder) openLate() error {
	if f.path == "" {
		return errors.New("no folder is set")
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	if err := f.claim(); err != nil {
		return err
	}
	err := f.open()
	if f.data != nil && (len(f.contents.values) > 0 || f.data.header.Counters.VersionFloor > 0) {
		return errors.Join(errForeign, f.close())
	}
	return err
}

func (f *folder) close() (err error) {
	if f.compactor != nil {
		f.compactor.stop()
	}
	if f.data != nil {
		if f.data.unsureHeader {
			err = f.data.settle()
		}
		err = errors.Join(err, f.data.Close())
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	f.compactor, f.data, f.lock, f.contents, f.readOnly = nil, nil, nil, contents{}, nil
	return err
}
