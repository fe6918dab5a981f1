package systemd

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// notify sends messages and, as sd_notify_barrier does, waits until they are read.
func notify(t *testing.T, path string, messages ...string) {
	t.Helper()
	fd := must(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
	defer unix.Close(fd)
	to := &unix.SockaddrUnix{Name: path}
	for _, message := range messages {
		must(unix.SendmsgN(fd, []byte(message), nil, to, 0))
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	must(unix.SendmsgN(fd, []byte("BARRIER=1"), unix.UnixRights(int(w.Fd())), to, 0))
	w.Close()
	_ = r.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(r); err != nil {
		t.Fatalf("the barrier was not answered: %v", err)
	}
}

func TestAppNotifyHearsOnlyReadyAndNeverBlocksTheApp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "n")
	must(net.ListenPacket("unixgram", path)).Close() // left by a killed supervisor
	a := must(ListenAppNotify(path, -1))
	if a.Env() != "NOTIFY_SOCKET="+path {
		t.Errorf("Env = %q", a.Env())
	}

	notify(t, path, "STATUS=READY=1", "READY=10", "")
	if len(a.ready) != 0 {
		t.Fatal("ready without READY=1")
	}
	for range 600 {
		notify(t, path, "STATUS=up\nREADY=1\n")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if err := a.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}

	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	if err := a.WaitReady(ctx); !errors.Is(err, net.ErrClosed) {
		t.Errorf("WaitReady after Close = %v", err)
	}
	if _, err := os.Lstat(path); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestAppNotifyTrustsOnlyRootAndTheAppsUser(t *testing.T) {
	a := &AppNotify{uid: 1000}
	for uid, want := range map[uint32]bool{0: true, 1000: true, 1001: false} {
		if got := a.trusts(unix.UnixCredentials(&unix.Ucred{Uid: uid})); got != want {
			t.Errorf("trusts uid %d = %v", uid, got)
		}
	}
	if a.trusts(nil) {
		t.Error("trusts a sender without credentials")
	}
}

func TestAppNotifyKeepsAFileInItsWay(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "n")))
	file.Close()
	if _, err := ListenAppNotify(file.Name(), -1); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("error = %v", err)
	}
}
