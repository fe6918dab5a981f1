package api

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/quiet"
)

// threadTaken is set while a stream has a thread to itself.
var threadTaken atomic.Bool

// takeOver returns the cheapest way to serve conn, which the caller may no
// longer use. One stream, most often the app's only one, blocks a thread, which
// needs far fewer system calls than Go's poller. More such threads would keep
// the other goroutines from the processors.
func takeOver(conn net.Conn) io.ReadWriteCloser {
	socket, ok := conn.(syscall.Conn)
	if ok && runtime.GOMAXPROCS(0) > 1 && threadTaken.CompareAndSwap(false, true) {
		if file, err := blockingCopy(socket); err == nil {
			_ = conn.Close() // takes it out of the poller
			return threadSocket{file}
		}
		threadTaken.Store(false)
	}
	return quiet.Wrap(conn)
}

func blockingCopy(socket syscall.Conn) (*os.File, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var copyErr error
	err = raw.Control(func(fd uintptr) { copied, copyErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := cmp.Or(err, copyErr); err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(copied, false); err != nil {
		return nil, errors.Join(err, unix.Close(copied))
	}
	return os.NewFile(uintptr(copied), "stream"), nil
}

type threadSocket struct{ *os.File }

// Close shuts the socket down first, since nothing else ends a call that is blocked.
func (s threadSocket) Close() error {
	raw, err := s.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			_ = unix.Shutdown(int(fd), unix.SHUT_RDWR)
			threadTaken.Store(false)
		})
	}
	return errors.Join(err, s.File.Close())
}
