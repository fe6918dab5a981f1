package testdisk

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestDiskFillsStallsAndGoesAway(t *testing.T) {
	if testing.Short() || os.Geteuid() != 0 {
		t.Skip("needs root and a loop device")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	d, err := New(16 << 20)
	must(err)
	write := func() error { return os.WriteFile(filepath.Join(d.Path(), "file"), make([]byte, 8192), 0o600) }

	must(d.Fill())
	if err := write(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write to a full disk: %v", err)
	}
	must(d.Free())
	must(write())

	must(d.Freeze())
	written := make(chan error, 1)
	go func() { written <- write() }()
	select {
	case err := <-written:
		t.Fatalf("a write to a frozen disk ended: %v", err)
	case <-time.After(50 * time.Millisecond):
	}
	must(d.Close())
	t.Log("the frozen write ended with: ", <-written)
	if _, err := os.Stat(d.folder); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("its folder is left: %v", err)
	}
}
