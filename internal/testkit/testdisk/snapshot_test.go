package testdisk

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestFullDiskWithASnapshotRefusesOverwrites(t *testing.T) {
	if testing.Short() || os.Geteuid() != 0 {
		t.Skip("needs root and a loop device")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	d, err := NewXFS(t.TempDir(), 300<<20)
	must(err)
	defer func() { must(d.Close()) }()
	file, err := os.Create(filepath.Join(d.Path(), "file"))
	must(err)
	defer file.Close()
	overwrite := func() error {
		_, err := file.WriteAt(make([]byte, 1<<20), 0)
		return errors.Join(err, file.Sync())
	}
	must(overwrite())

	drop, err := d.Snapshot()
	must(err)
	must(d.Fill())
	if err := overwrite(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("an overwrite on the full disk: %v", err)
	}
	must(errors.Join(d.Free(), drop()))
	must(overwrite())
}
