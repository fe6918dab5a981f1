package locallog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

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

func corrupt(file string, cause any) error {
	return fmt.Errorf("%s is corrupt, and was left as it is: %v", file, cause)
}

// A folder is the data folder. It is made, locked and opened on first need.
type folder struct {
	path     string
	optional bool
	lock     *flock.Flock
	db       *bolt.DB
}

func (f *folder) file() string { return filepath.Join(f.path, fileName) }

// dispensable reports whether a supervisor may start in spite of err.
func (f *folder) dispensable(err error) bool {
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
	if _, err := os.Stat(f.file()); absent(err) {
		return machine.Stored{}, nil
	}
	stored, err := f.open(false)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return f.open(true)
	}
	return stored, err
}

// claim locks the folder itself, which takes no file and no right to write.
func (f *folder) claim() error {
	if f.lock != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.patience())
	defer cancel()
	lock := flock.New(f.path, flock.SetFlag(os.O_RDONLY))
	// Where a folder cannot be locked, as on NFS, the lock on its file has to do.
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return errBusy
	}
	f.lock = lock
	return nil
}

func (f *folder) patience() time.Duration {
	if f.optional {
		return optionalLockWait
	}
	return lockWait
}

// open opens the existing file and reads all of it.
func (f *folder) open(readOnly bool) (stored machine.Stored, err error) {
	// bbolt would take an empty file for a new one.
	if info, err := os.Stat(f.file()); err == nil && info.Size() == 0 {
		return stored, corrupt(f.file(), "it is empty")
	}
	var file *os.File
	options := &bolt.Options{Timeout: f.patience(), ReadOnly: readOnly}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	var db *bolt.DB
	err = guarded(func() (err error) {
		if db, err = bolt.Open(f.file(), 0o600, options); err != nil {
			return err
		}
		return db.View(func(tx *bolt.Tx) error { return readAll(tx, &stored) })
	})
	if err == nil {
		f.db = db
		return stored, nil
	}
	if db != nil {
		_ = db.Close() // nothing was written
	} else if file != nil {
		// After a panic, bbolt's mapping would keep the file locked.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	}
	return machine.Stored{}, f.explain(err)
}

func (f *folder) explain(err error) error {
	var system syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return errBusy
	case errors.Is(err, errNewer):
		return fmt.Errorf("%s %w", f.file(), err)
	case errors.As(err, &system):
		return err
	}
	return corrupt(f.file(), err)
}

// guarded makes errors of the panics and memory faults by which bbolt meets a damaged file.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged page: %v", cause)
		}
	}()
	return use()
}

// update makes a change and syncs it, or changes nothing.
func (f *folder) update(change func(*bolt.Tx) error) error {
	if f.db == nil {
		if err := f.establish(); err != nil {
			return err
		}
	}
	return guarded(func() error { return f.db.Update(change) })
}

// establish opens a folder that had no data when this run started.
func (f *folder) establish() error {
	if f.path == "" {
		return errors.New("no folder is set")
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	if err := f.claim(); err != nil {
		return err
	}
	if _, err := os.Stat(f.file()); absent(err) {
		if err := f.create(); err != nil {
			return err
		}
	}
	stored, err := f.open(false)
	if err == nil && (len(stored.Txs) > 0 || len(stored.Entries) > 0 || stored.VersionFloor > 0) {
		return errors.Join(errForeign, f.close())
	}
	return err
}

// create puts a whole file in place or none, so that a crash or a full disk
// leaves nothing that the next start would refuse.
func (f *folder) create() error {
	draft := f.file() + ".new"
	_ = os.Remove(draft) // an earlier attempt's
	defer func() { _ = os.Remove(draft) }()
	db, err := bolt.Open(draft, 0o600, &bolt.Options{Timeout: f.patience()})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(format), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, f.file()); err != nil {
		return err
	}
	_ = syncDir(filepath.Dir(filepath.Clean(f.path))) // it need not be readable
	return syncDir(f.path)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f *folder) close() (err error) {
	if f.db != nil {
		err = f.db.Close()
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	f.db, f.lock = nil, nil
	return err
}
