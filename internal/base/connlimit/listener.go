package connlimit

import (
	"context"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Conn is a connection with its slot.
type Conn struct {
	net.Conn
	*Slot
}

// Admit waits until ctx ends for room for conn, which then counts as idle. It
// closes conn if there is none.
func (p *Pool) Admit(ctx context.Context, kind Kind, conn net.Conn) (*Conn, error) {
	var queued time.Duration
	slot := p.TryTake(kind)
	if slot == nil {
		var err error
		if slot, err = p.Take(ctx, kind); err != nil {
			_ = conn.Close()
			return nil, err
		}
		// Or each silent client in the kernel's queue would hold up those behind it.
		queued = silentFor(conn)
	}
	slot.shed = func() { _ = conn.Close() }
	slot.end(queued)
	return &Conn{conn, slot}, nil
}

// silentFor is the age of a TCP connection that has sent nothing, or else 0.
func silentFor(conn net.Conn) (age time.Duration) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
				if err == nil && info.Segs_in > 0 && info.Bytes_received == 0 {
					age = time.Duration(info.Last_data_recv) * time.Millisecond
				}
			})
		}
	}
	return age
}

// Close releases the slot too.
func (c *Conn) Close() error {
	defer c.Release()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// Listen returns a listener whose connections are each a *Conn. While there is
// no room, one client waits in Accept and the rest in the kernel's queue.
func (p *Pool) Listen(kind Kind, inner net.Listener) net.Listener {
	l := &listener{Listener: inner, pool: p, kind: kind}
	l.open, l.cancel = context.WithCancel(context.Background())
	return l
}

type listener struct {
	net.Listener
	pool   *Pool
	kind   Kind
	open   context.Context
	cancel context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	admitted, err := l.pool.Admit(l.open, l.kind, conn)
	if err != nil {
		return nil, net.ErrClosed
	}
	return admitted, nil
}

func (l *listener) Close() error {
	l.cancel()
	return l.Listener.Close()
}
