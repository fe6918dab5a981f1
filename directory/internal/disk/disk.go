// Package disk reads and replaces directory.xml without losing what it held.
package disk

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
)

// ErrEdited is Write's error if the file is not as it was last read or written.
var ErrEdited = errors.New("someone else has changed the file")

// A File remembers the state in which it last saw Path. It is not safe for
// concurrent use.
type File struct {
	Path string
	seen state
}

// A state is zero for a missing file.
type state struct {
	inode    uint64
	size     int64
	modified int64
}

func stateOf(info fs.FileInfo, err error) state {
	if err != nil {
		return state{}
	}
	return state{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

// Edited says whether the file looks different since the last Read or Write.
func (f *File) Edited() bool { return stateOf(os.Stat(f.Path)) != f.seen }

// Read returns the file's bytes.
func (f *File) Read() ([]byte, error) {
	info, err := os.Stat(f.Path)
	if f.seen = stateOf(info, err); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.Path)
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return tree.ReadAll(file)
}

// Write replaces the file, or what it links to, and keeps its mode and owner.
// That is atomic unless the file is a mount point, its folder is closed to us
// or we cannot give a new file its owner: then it is written in place.
func (f *File) Write(data []byte) error {
	path := f.Path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	err := replace(path, path, data, f.Edited, &f.seen)
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		err = f.overwrite(data)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", f.Path, err)
	}
	return nil
}

// replace writes path with the mode and owner of model, and notes its new state.
func replace(path, model string, data []byte, edited func() bool, seen *state) error {
	mode := renameio.WithPermissions(0o644)
	info, missing := os.Stat(model)
	if missing == nil {
		mode = renameio.WithStaticPermissions(info.Mode().Perm())
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), mode)
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if missing == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil && path == model {
			return err
		}
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	// The slow part comes before the last look, to leave an editor the least time.
	if err := pending.Sync(); err != nil {
		return err
	} else if edited() {
		return ErrEdited
	}
	written := stateOf(pending.Stat())
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	*seen = written
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (f *File) overwrite(data []byte) error {
	if f.Edited() {
		return ErrEdited
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	defer func() { f.seen = stateOf(file.Stat()) }()
	// A full disk must fail the write before it has damaged anything.
	err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(data)))
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync())
}

// Keep saves data beside the file at path, under a name that its version and
// content decide, and returns that name.
func Keep(path string, version uint64, data []byte) (string, error) {
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("%s.v%d-%x.bak", path, version, sum[:4])
	if err := replace(name, path, data, func() bool { return false }, new(state)); err != nil {
		return "", fmt.Errorf("cannot save version %d as %s: %w", version, name, err)
	}
	return name, nil
}
