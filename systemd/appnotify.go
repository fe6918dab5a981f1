package systemd

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// maxMessageBytes is systemd's own limit on a notification.
const maxMessageBytes = 4096

// AppNotify is a socket that stands in for systemd towards the app, so that the
// app's own sd_notify can tell the supervisor when it is ready.
type AppNotify struct {
	conn    *net.UnixConn
	path    string
	uid     int
	ready   chan struct{}
	done    chan struct{}
	readErr error // set before done is closed
}

// ListenAppNotify listens at path, which is abstract if it starts with "@". The
// caller owns the path: a socket left there is replaced. Only root and uid are
// heard; -1 means this process's user.
func ListenAppNotify(path string, uid int) (*AppNotify, error) {
	if uid < 0 {
		uid = os.Geteuid()
	}
	a := &AppNotify{path: path, uid: uid, ready: make(chan struct{}, 1), done: make(chan struct{})}
	if err := a.listen(); err != nil {
		return nil, fmt.Errorf("cannot listen for the app's notifications: %w", err)
	}
	go a.read()
	return a, nil
}

// Env returns the environment entry that points the app at the socket.
func (a *AppNotify) Env() string { return "NOTIFY_SOCKET=" + a.path }

// WaitReady consumes the next READY=1, which may have arrived before the call.
func (a *AppNotify) WaitReady(ctx context.Context) error {
	select {
	case <-a.ready:
		return nil
	case <-a.done:
		return fmt.Errorf("cannot read the app's notifications: %w", a.readErr)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops listening and removes the socket.
func (a *AppNotify) Close() error {
	err := a.conn.Close()
	<-a.done
	if err == nil {
		a.removeSocket()
	}
	return err
}

func (a *AppNotify) listen() error {
	a.removeSocket()
	config := net.ListenConfig{Control: passCredentials}
	conn, err := config.ListenPacket(context.Background(), "unixgram", a.path)
	if err != nil {
		return err
	}
	a.conn = conn.(*net.UnixConn)
	if a.isAbstract() {
		return nil
	}
	if err = os.Chmod(a.path, 0o600); err == nil {
		err = os.Lchown(a.path, a.uid, -1)
	}
	if err != nil {
		conn.Close()
		a.removeSocket()
	}
	return err
}

func (a *AppNotify) isAbstract() bool { return strings.HasPrefix(a.path, "@") }

func (a *AppNotify) removeSocket() {
	if info, err := os.Lstat(a.path); err == nil && !a.isAbstract() && info.Mode().Type() == fs.ModeSocket {
		os.Remove(a.path)
	}
}

// read keeps the socket empty, because a full one would block the app.
func (a *AppNotify) read() {
	defer close(a.done)
	message := make([]byte, maxMessageBytes)
	// There is room for the credentials only, so the kernel closes any
	// descriptors that come along, which is the answer that BARRIER=1 awaits.
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	for {
		n, controlLen, flags, _, err := a.conn.ReadMsgUnix(message, control)
		if err != nil {
			a.readErr = err
			return
		}
		if flags&unix.MSG_TRUNC != 0 || !a.trusts(control[:controlLen]) {
			continue
		}
		if slices.Contains(strings.Split(string(message[:n]), "\n"), daemon.SdNotifyReady) {
			wait.Wake(a.ready)
		}
	}
}

func (a *AppNotify) trusts(control []byte) bool {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return false
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	return err == nil && (sender.Uid == 0 || int(sender.Uid) == a.uid)
}

func passCredentials(_, _ string, raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	return cmp.Or(controlErr, err)
}
