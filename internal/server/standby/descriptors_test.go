package standby

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

// withoutDescriptors runs during while the test's process can open nothing.
func withoutDescriptors(t *testing.T, during func()) {
	var before unix.Rlimit
	must(t, unix.Prlimit(0, unix.RLIMIT_NOFILE, nil, &before))
	must(t, unix.Prlimit(0, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: before.Max}, nil))
	defer func() { must(t, unix.Prlimit(0, unix.RLIMIT_NOFILE, &before, nil)) }()
	if _, err := os.Open(os.DevNull); err == nil {
		t.Fatal("a file can still be opened")
	}
	during()
}

func TestAShortageOfDescriptorsIsNoLossUntilTheLeaseLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _, lost := take(t, filepath.Join(t.TempDir(), "lock"))
		withoutDescriptors(t, func() { time.Sleep(lease * 45 / 100) })
		time.Sleep(lease)
		if len(lost) > 0 {
			t.Error(<-lost)
		}
		withoutDescriptors(t, func() { time.Sleep(lease) })
		if len(lost) == 0 {
			t.Error("the lock was kept for a lease with no proof")
		}
		must(t, l.Release(t.Context()))
	})
}
