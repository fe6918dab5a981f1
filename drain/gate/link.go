package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
)

const maxReplyHeaderBytes = 1 << 20

// A link is an HTTP/1.1 connection to the app or to a peer.
type link struct {
	net.Conn
	slot   *connlimit.Slot
	input  *input
	socket syscall.RawConn // nil if the connection hides it
	unhook func() bool

	reused    bool
	idleSince time.Time
	onSlow    func()

	// limited spares a read the lock until one of those below is set.
	limited     atomic.Bool
	mu          sync.Mutex
	interrupted bool
	maxSilence  time.Duration
}

func (g *Gate) newLink(conn *outbound) *link {
	l := &link{Conn: conn.Conn, slot: conn.slot, socket: rawSocket(conn.Conn)}
	l.input = newInput(l, maxReplyHeaderBytes)
	l.unhook = context.AfterFunc(g.alive, l.cut)
	return l
}

func rawSocket(conn net.Conn) (raw syscall.RawConn) {
	if socket, ok := beneathTLS(conn).(syscall.Conn); ok {
		raw, _ = socket.SyscallConn()
	}
	return raw
}

func beneathTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// cut does not say TLS's goodbye, which may block.
func (l *link) cut() { _ = beneathTLS(l.Conn).Close() }

func (l *link) Close() error {
	l.unhook()
	l.cut()
	l.slot.Release()
	return nil
}

// whenSlow has the reading goroutine call then, unless that is nil, if it is still reading after watchDelay.
func (l *link) whenSlow(then func()) {
	var at time.Time
	if l.onSlow = then; then != nil {
		at = time.Now().Add(watchDelay)
	}
	_ = l.SetReadDeadline(at)
}

// hurry does at once what whenSlow has put off.
func (l *link) hurry() {
	if then := l.onSlow; then != nil {
		l.whenSlow(nil)
		then()
	}
}

func (l *link) Read(p []byte) (int, error) {
	if l.limited.Load() {
		l.setLimit(func() {})
	}
	n, err := l.Conn.Read(p)
	if err != nil && l.onSlow != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		l.hurry()
		return l.Read(p)
	}
	return n, err
}

// interrupt makes reads fail from now on.
func (l *link) interrupt() { l.setLimit(func() { l.interrupted = true }) }

// hangUp closes the sending half. From now on a read waits for maxSilence at most.
func (l *link) hangUp(maxSilence time.Duration) {
	l.setLimit(func() { l.maxSilence = maxSilence })
	_ = closeWrite(l.Conn)
}

func (l *link) setLimit(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limited.Store(true)
	if edit(); l.interrupted {
		_ = l.SetReadDeadline(longAgo)
	} else {
		_ = l.SetReadDeadline(time.Now().Add(l.maxSilence))
	}
}

func (l *link) readReply(to *http.Request) (_ *reply, err error) {
	r := new(reply)
	r.fields, err = l.input.readHead(func() (err error) {
		r.Response, err = http.ReadResponse(l.input.Reader, to)
		return err
	})
	if err != nil {
		return nil, err
	}
	if r.ProtoMajor != 1 || r.StatusCode < http.StatusContinue || !httpguts.ValidHeaderFieldValue(r.Status) {
		return nil, fmt.Errorf("its status line is malformed: %.40q", r.Proto+" "+r.Status)
	}
	if r.fields == nil {
		r.fields = fieldsOf(r.Header)
	}
	return r, nil
}

// stale asks the kernel whether the other end has closed this idle connection, or
// has sent what nobody asked for.
func (l *link) stale() bool {
	var err error = syscall.EAGAIN
	if l.socket != nil && l.socket.Control(func(fd uintptr) {
		var one [1]byte
		_, _, err = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	}) != nil {
		return true
	}
	return err != syscall.EAGAIN
}
