package gate

import (
	"net"
	"net/http"
	"testing"
)

// roomyListener's sockets take a whole reply without the client reading any.
type roomyListener struct{ net.Listener }

func (l roomyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		_ = conn.(*net.TCPConn).SetWriteBuffer(1 << 20)
	}
	return conn, err
}

func TestARequestCountsUntilItsReplyHasLeftTheKernel(t *testing.T) {
	t.Parallel()
	const size = 256 << 10
	g := startHTTP(t, Config{Listener: roomyListener{listen()}}, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, size))
	})
	slowClient := func() rawClient {
		c := g.dial()
		_ = c.SetReadBuffer(32 << 10)
		c.get("/")
		eventually(t, "the reply to wait in the kernel", func() bool {
			g.mu.Lock()
			defer g.mu.Unlock()
			for conn := range g.conns {
				conn.sending.mu.Lock()
				waiting := conn.sending.count > 0
				conn.sending.mu.Unlock()
				if waiting {
					return true
				}
			}
			return false
		})
		equal(t, "requests", g.requests.Len(), 1)
		return c
	}
	g.SetLeaving(true)
	equal(t, "size", len(text(slowClient().reply())), size)
	g.awaitTickets(0, 0)
	eventually(t, "the connection to close", func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return len(g.conns) == 0
	})
	_ = slowClient().Close()
	g.awaitTickets(0, 0)
}
