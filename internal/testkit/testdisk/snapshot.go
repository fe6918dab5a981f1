package testdisk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// NewXFS is New for a disk that can take a Snapshot, with its image in the
// folder parent. It needs xfsprogs, and at least 300 MiB.
func NewXFS(parent string, size int64) (*Disk, error) {
	return mount(parent, size, "mkfs.xfs", "-q", "-m", "reflink=1")
}

// Snapshot shares each file's blocks with a copy. Overwriting then needs new
// blocks, so that after a Fill it fails too, as on btrfs or ZFS.
func (d *Disk) Snapshot() (drop func() error, err error) {
	copies, err := os.MkdirTemp(d.Path(), "snapshot")
	if err != nil {
		return nil, err
	}
	drop = func() error { return os.RemoveAll(copies) }
	err = filepath.WalkDir(d.Path(), func(path string, entry fs.DirEntry, err error) error {
		if path == copies {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			err = clone(path, copies)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // its owner has deleted it meanwhile
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, drop())
	}
	return drop, nil
}

func clone(path, folder string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.CreateTemp(folder, "")
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("FICLONE", unix.IoctlFileClone(int(to.Fd()), int(from.Fd()))), to.Close())
}
