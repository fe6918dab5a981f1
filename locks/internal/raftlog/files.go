package raftlog

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const lockWait = 2 * time.Second

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A damageError says that a file does not hold what was stored in it.
type damageError struct {
	path  string
	cause error
}

func (e *damageError) Error() string {
	what := fmt.Sprintf("is corrupt, and was left as it is (%v)", e.cause)
	if errors.Is(e.cause, fs.ErrNotExist) {
		what = "is lost"
	}
	return fmt.Sprintf("%s %s: move the folder %q out of --data-dir to join as a new member, or see \"A data folder is damaged\" in docs/runbook.md",
		e.path, what, folderName)
}

func damaged(path, format string, args ...any) error {
	return &damageError{path, fmt.Errorf(format, args...)}
}

func isDamage(err error) bool { return errors.As(err, new(*damageError)) }

// unreadable counts a file that is missing or on a bad sector as damage, and a
// lack of permission or of descriptors not.
func unreadable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EIO) {
		return &damageError{path, err}
	}
	return err
}

// lockFile takes the same lock as bbolt. Closing the file frees it.
func lockFile(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(50 * time.Millisecond) {
		switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return file, nil
		case !errors.Is(err, unix.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", path, err), file.Close())
		case time.Now().After(deadline):
			return nil, errors.Join(errors.New("another supervisor is using it"), file.Close())
		}
	}
}

func writeAndFlush(file *os.File, data []byte, at int64) error {
	if _, err := file.WriteAt(data, at); err != nil {
		return err
	}
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(file.Fd())))
}

// syncPath flushes a file or a folder.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// replaceFile leaves at path either what was there, or all that write made.
func replaceFile(path string, write func(draft string) error) error {
	draft := path + ".new"
	err := os.RemoveAll(draft)
	if err == nil {
		err = write(draft)
	}
	if err == nil {
		err = syncPath(draft)
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return err
	}
	return syncPath(filepath.Dir(path))
}

// replaceContent pads with real zeros, since the first write to a hole or a
// reserved block changes metadata, and may need room.
func replaceContent(path string, content []byte, size int) error {
	padded := make([]byte, size)
	copy(padded, content)
	return replaceFile(path, func(draft string) error { return os.WriteFile(draft, padded, 0o600) })
}

// sweep removes from a folder what is not to be kept. What it cannot remove is
// only in the way of room, and is tried again at the next start.
func sweep(folder string, keep func(name string) bool) {
	found, _ := os.ReadDir(folder)
	for _, f := range found {
		if !keep(f.Name()) {
			_ = os.RemoveAll(filepath.Join(folder, f.Name()))
		}
	}
}
