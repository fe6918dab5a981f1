package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// A client that is still sending when its reply is complete is read until
	// it pauses for lingerPause, and for lingerLimit at most.
	lingerPause = 2 * time.Second
	lingerLimit = 30 * time.Second

	maxAcceptBackoff = time.Second
)

// listener makes every connection known to the gate and outlasts a shortage of
// file descriptors.
type listener struct {
	net.Listener
	gate *Gate
}

func (l listener) Accept() (net.Conn, error) { return l.accept() }

func (l listener) accept() (*clientConn, error) {
	g := l.gate
	for backoff := 5 * time.Millisecond; ; backoff = min(2*backoff, maxAcceptBackoff) {
		conn, err := l.Listener.Accept()
		if err == nil {
			return g.track(conn)
		}
		// EINVAL means that the socket is not listening, which will not pass.
		if errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.EINVAL) {
			return nil, err
		}
		g.complain("cannot accept a connection; trying again", "error", err)
		select {
		case <-time.After(backoff):
		case <-g.closing.Done():
			return nil, net.ErrClosed
		}
	}
}

func (g *Gate) track(conn net.Conn) (*clientConn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing.Err() != nil {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	c := &clientConn{Conn: conn, gate: g}
	g.conns[c] = struct{}{}
	g.running.add()
	return c, nil
}

// A clientConn is a client's socket, beneath any TLS. net/http writes the end
// of a reply after the handler has returned, so only here can we see it leave.
type clientConn struct {
	net.Conn
	gate *Gate
	// ctx has the server's values, but does not end when the client hangs up.
	ctx context.Context

	// fromPeer says that the client is another member's gate.
	fromPeer bool
	reserved atomic.Pointer[reservation]

	unflushed atomic.Pointer[exchange] // HTTP/1 only
	sending   tally                    // replies whose end is still in the kernel
	writing   sync.Mutex
	lingering atomic.Bool
	closeOnce sync.Once
}

func clientConnOf(conn net.Conn) *clientConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c, _ := conn.(*clientConn)
	return c
}

func (c *clientConn) Read(p []byte) (int, error) {
	if c.lingering.Load() {
		// net/http would wait for the rest of the body, with no deadline.
		return 0, io.EOF
	}
	return c.Conn.Read(p)
}

func (c *clientConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.Conn.Write(p)
}

// flushed is called when net/http has nothing more to write for now.
func (c *clientConn) flushed() {
	x := c.unflushed.Swap(nil)
	switch {
	case x == nil:
	case !c.hasUnsent():
		x.settle()
	default:
		c.sending.add()
		go func() {
			defer c.sending.done()
			c.awaitSent(c.gate.closing)
			x.settle()
		}()
	}
}

// linger makes Close read what the client is still sending. Closing a socket
// with unread data resets it, and the client would never see its reply.
func (c *clientConn) linger() {
	if !c.lingering.Swap(true) {
		c.gate.replies.add()
	}
}

func (c *clientConn) CloseWrite() error {
	c.flushed()
	return closeWrite(c.Conn)
}

func (c *clientConn) Close() error {
	c.flushed()
	c.closeOnce.Do(func() {
		g := c.gate
		c.dropReservation()
		if c.lingering.Load() {
			c.discardInput()
			defer g.replies.done()
		}
		c.sending.wait(context.Background())
		c.cut()
		g.mu.Lock()
		delete(g.conns, c)
		g.mu.Unlock()
		g.running.done()
	})
	return nil
}

func (c *clientConn) discardInput() {
	_ = closeWrite(c.Conn)
	buffer := buffers.Get()
	defer buffers.Put(buffer)
	for start := time.Now(); time.Since(start) < lingerLimit; {
		_ = c.SetReadDeadline(time.Now().Add(lingerPause))
		if _, err := c.Conn.Read(buffer); err != nil {
			return
		}
	}
}

// cut breaks the connection. Its owner notices and calls Close.
func (c *clientConn) cut() { _ = c.Conn.Close() }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
