package standby

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const lease = 10 * time.Second

// take returns the lock, how long it took on synctest's clock, and its loss.
func take(t *testing.T, path string) (*Lock, time.Duration, <-chan error) {
	t.Helper()
	began, lost := time.Now(), make(chan error, 1)
	l, err := Acquire(t.Context(), Config{Path: path, Member: strings.Repeat("<", 128), Lease: lease,
		Waiting: func(string) {}, Renewed: func(time.Time) {}, Lost: func(err error) { lost <- err }})
	if err != nil {
		t.Fatal(err)
	}
	return l, time.Since(began), lost
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyACleanReleaseSparesTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "lock")
		first, took, _ := take(t, path)
		if took < lease {
			t.Errorf("a new file was taken after %s", took)
		}
		time.AfterFunc(time.Minute, func() { _ = first.Release(t.Context()) })
		second, took, _ := take(t, path)
		if took < time.Minute || took > time.Minute+pollInterval {
			t.Errorf("a release after a minute was followed after %s", took)
		}
		must(t, second.Release(t.Context()))

		marked, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path+".copy", marked, 0o600))
		third, took, _ := take(t, path+".copy")
		if took < lease {
			t.Errorf("the mark in a copy was believed after %s", took)
		}
		must(t, third.Release(t.Context()))
	})
}

func TestAHolderThatStillBeatsIsWaitedForWithoutItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "lock")
		first, _, _ := take(t, path)
		must(t, syscall.Flock(int(first.File().Fd()), syscall.LOCK_UN))
		time.AfterFunc(time.Minute, func() { _ = first.Release(t.Context()) })
		second, took, _ := take(t, path)
		if took < time.Minute {
			t.Errorf("took over after %s", took)
		}
		must(t, second.Release(t.Context()))
	})
}

func TestTheHolderNoticesTampering(t *testing.T) {
	for want, tamper := range map[string]func(string) error{
		"replaced":     os.Remove,
		"someone else": func(path string) error { return os.Truncate(path, 0) },
	} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "lock")
			l, _, lost := take(t, path)
			must(t, tamper(path))
			if err := <-lost; !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			must(t, l.Release(t.Context()))
			if data, _ := os.ReadFile(path); len(data) > 0 {
				t.Errorf("a lost lock wrote %q", data)
			}
		})
	}
}

func TestAnotherProgramsFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.xml")
	must(t, os.WriteFile(path, []byte("<Server/>"), 0o600))
	_, err := Acquire(t.Context(), Config{Path: path, Lease: lease})
	if data, _ := os.ReadFile(path); err == nil || string(data) != "<Server/>" {
		t.Errorf("got %v, and the file has %q", err, data)
	}
}
