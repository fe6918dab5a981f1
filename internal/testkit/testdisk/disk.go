// Package testdisk gives a test a small ext4 file system of its own, on a loop
// device, that it can stall and fill. It needs root, e2fsprogs and util-linux.
package testdisk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// cleanUp waits for the end of its input, so it also runs if the test is
// killed. A process that writes to a frozen file system cannot even be killed.
const cleanUp = `read -r _
fsfreeze --unfreeze "$1/mount" 2>/dev/null
umount --lazy "$1/mount" && rm "$1/image" && rmdir "$1/mount" "$1"`

// Disk is a mounted file system.
type Disk struct {
	folder  string
	cleaner *exec.Cmd
	inUse   io.Closer
	said    bytes.Buffer
}

// New mounts an empty file system of size bytes, at least 8 MiB.
func New(size int64) (*Disk, error) {
	// No blocks are kept for root, which the test is.
	return mount("", size, "mkfs.ext4", "-q", "-m", "0", "-b", "4096")
}

func mount(parent string, size int64, mkfs string, options ...string) (*Disk, error) {
	folder, err := os.MkdirTemp(parent, "testdisk")
	if err != nil {
		return nil, err
	}
	d, image := &Disk{folder: folder}, filepath.Join(folder, "image")
	err = errors.Join(os.Chmod(folder, 0o755), os.Mkdir(d.Path(), 0o755), os.WriteFile(image, nil, 0o600), os.Truncate(image, size))
	if err == nil {
		err = run(mkfs, append(options, image)...)
	}
	if err == nil {
		err = run("mount", "-o", "loop", image, d.Path())
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	d.cleaner = exec.Command("sh", "-c", cleanUp, "sh", folder)
	d.cleaner.Stderr, d.cleaner.SysProcAttr = &d.said, &syscall.SysProcAttr{Setsid: true}
	if d.inUse, err = d.cleaner.StdinPipe(); err == nil {
		err = d.cleaner.Start()
	}
	if err != nil {
		return nil, errors.Join(err, run("umount", d.Path()), os.RemoveAll(folder))
	}
	return d, nil
}

func run(program string, args ...string) error {
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(output))
	}
	return nil
}

// Path is where it is mounted.
func (d *Disk) Path() string { return filepath.Join(d.folder, "mount") }

// Freeze blocks every write until Thaw. A writer cannot be killed meanwhile, so
// thaw before waiting for one to exit.
func (d *Disk) Freeze() error { return d.fsfreeze("--freeze") }

// Thaw ends a Freeze. It fails if there is none.
func (d *Disk) Thaw() error { return d.fsfreeze("--unfreeze") }

func (d *Disk) fsfreeze(option string) error {
	// Once it is unmounted, the path would name the file system around it.
	if d.cleaner.ProcessState != nil {
		return os.ErrClosed
	}
	return run("fsfreeze", option, d.Path())
}

func (d *Disk) ballast() string { return filepath.Join(d.Path(), "ballast") }

// Fill takes all free blocks. As on any full disk, a file can still be
// overwritten in place, so a writer notices only when it needs more room.
func (d *Disk) Fill() error {
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	// Blocks that were freed lately are on offer only after a flush.
	if err := file.Sync(); err != nil {
		return err
	}
	for step := int64(64 << 20); step >= 4096; {
		switch err := syscall.Fallocate(int(file.Fd()), 0, end, step); {
		case err == nil:
			end += step
		case errors.Is(err, syscall.ENOSPC):
			step /= 2
		case !errors.Is(err, syscall.EINTR):
			return fmt.Errorf("cannot fill %s: %w", d.Path(), err)
		}
	}
	return nil
}

// Free gives back what Fill took.
func (d *Disk) Free() error { return os.Remove(d.ballast()) }

// Close thaws, unmounts and deletes it. The loop device goes with the last open
// file.
func (d *Disk) Close() error {
	_ = d.inUse.Close()
	if err := d.cleaner.Wait(); err != nil {
		return fmt.Errorf("cannot remove %s: %w: %s", d.folder, err, bytes.TrimSpace(d.said.Bytes()))
	}
	return nil
}
