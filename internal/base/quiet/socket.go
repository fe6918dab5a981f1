// Package quiet reads and writes sockets without waking the Go runtime.
package quiet

import (
	"cmp"
	"io"
	"net"
	"syscall"
	"unsafe"
)

// announceEvery is how many reads share one that the Go runtime hears of.
const announceEvery = 64

// A Socket makes its system calls, which never block, without telling the
// Go runtime. Telling it wakes the runtime's monitor thread whenever the process
// was idle, which for a client that waits for each reply is at every request.
//
// The monitor is also what preempts a busy goroutine, so a client that never
// pauses has to wake it now and then. One goroutine may read while one writes.
type Socket struct {
	conn          net.Conn
	raw           syscall.RawConn
	reads         uint
	input, output transfer
}

// Wrap returns conn as a Socket, or as it is if it has no descriptor.
func Wrap(conn net.Conn) io.ReadWriteCloser {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	s := &Socket{conn: conn, raw: raw}
	s.input.prepare(syscall.SYS_READ)
	s.output.prepare(syscall.SYS_WRITE)
	return s
}

func (s *Socket) Read(p []byte) (int, error) {
	if s.reads++; s.reads%announceEvery == 0 || len(p) == 0 {
		return s.conn.Read(p)
	}
	n, err := s.input.run(s.raw.Read, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *Socket) Write(p []byte) (int, error) {
	n, err := s.output.run(s.raw.Write, p)
	if err != nil || n == len(p) {
		return n, err
	}
	rest, err := s.conn.Write(p[n:])
	return n + rest, err
}

func (s *Socket) Close() error { return s.conn.Close() }

// A transfer is the state of one direction, kept so that a call allocates nothing.
type transfer struct {
	try   func(fd uintptr) (done bool)
	data  []byte
	count uintptr
	errno syscall.Errno
}

func (t *transfer) prepare(call uintptr) {
	t.try = func(fd uintptr) bool {
		for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
			t.count, _, t.errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)))
		}
		return t.errno != syscall.EAGAIN
	}
}

func (t *transfer) run(whenReady func(func(uintptr) bool) error, data []byte) (int, error) {
	t.data = data
	err := whenReady(t.try)
	t.data = nil
	if err != nil || t.errno != 0 {
		return 0, cmp.Or(err, error(t.errno))
	}
	return int(t.count), nil
}
