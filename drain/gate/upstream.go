package gate

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
)

const (
	// dialTimeout is long because a busy app's accept queue may be full.
	dialTimeout = 60 * time.Second
	// appIdleTimeout is below any common server's (gunicorn's is 2s), so that
	// the app does not close a connection just as a request is sent on it.
	appIdleTimeout  = time.Second
	maxIdleAppConns = 1024
	maxStaleConns   = 8
)

// upstream sends requests to the app. Only a safe method is ever sent twice.
type upstream struct {
	http1 *http.Transport
	h2c   *http.Transport // nil unless asked for
}

func newUpstream(g *Gate, address string) *upstream {
	dial := func(ctx context.Context) (net.Conn, error) {
		conn, err := g.dialApp(ctx, address)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
	u := &upstream{http1: newTransport(dial)}
	if g.config.Spec.H2C {
		u.h2c = newTransport(dial)
		u.h2c.Protocols = new(http.Protocols)
		u.h2c.Protocols.SetUnencryptedHTTP2(true)
	}
	return u
}

func newTransport(dial func(context.Context) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdleAppConns,
		IdleConnTimeout:        appIdleTimeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

func (g *Gate) dialApp(ctx context.Context, address string) (*appConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	slot, err := g.slots.Take(ctx, connlimit.Outbound)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		slot.Release()
		return nil, err
	}
	return &appConn{TCPConn: conn.(*net.TCPConn), slot: slot}, nil
}

func (u *upstream) closeIdle() {
	u.http1.CloseIdleConnections()
	if u.h2c != nil {
		u.h2c.CloseIdleConnections()
	}
}

func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	safe := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	if u.h2c != nil && r.Header["Upgrade"] == nil {
		if !safe && r.Body == nil {
			// net/http replays a request with no body if the app resets its stream.
			r.Body = &exchangeOf(r).upload
		}
		return u.h2c.RoundTrip(r)
	}
	if safe {
		return u.http1.RoundTrip(r)
	}
	// net/http replays any request that has one of these keys in its map. The
	// app may not honour them, so they travel in a spelling that it overlooks.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := r.Header[name]; ok {
			delete(r.Header, name)
			r.Header[strings.ToLower(name)] = values
		}
	}
	return u.sendOnce(r)
}

// sendOnce tries another connection only if not one byte went out on the last.
func (u *upstream) sendOnce(r *http.Request) (*http.Response, error) {
	var reused *appConn
	var sentBefore int64
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { reused = nil },
		GotConn: func(got httptrace.GotConnInfo) {
			if got.Reused {
				reused = got.Conn.(*appConn)
				sentBefore = reused.sent.Load()
				reused.closeIfStale()
			}
		},
	}))
	for attempt := 0; ; attempt++ {
		reply, err := u.http1.RoundTrip(r)
		unsent := err != nil && reused != nil && reused.sent.Load() == sentBefore && !exchangeOf(r).upload.started.Load()
		if !unsent || attempt == maxStaleConns || r.Context().Err() != nil {
			return reply, err
		}
	}
}

// An appConn counts the bytes sent to the app.
type appConn struct {
	*net.TCPConn
	slot *connlimit.Slot
	sent atomic.Int64
}

func (c *appConn) Close() error {
	defer c.slot.Release()
	return c.TCPConn.Close()
}

func (c *appConn) Write(p []byte) (int, error) {
	// Counted beforehand, so that a write under way never looks like none.
	c.sent.Add(int64(len(p)))
	n, err := c.TCPConn.Write(p)
	c.sent.Add(int64(n - len(p)))
	return n, err
}

// closeIfStale asks the kernel whether the app has closed this idle connection.
// On a busy machine the transport learns that much later.
func (c *appConn) closeIfStale() {
	raw, err := c.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		_, _, err = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	})
	if err != syscall.EAGAIN { //nolint:errorlint // A bare errno.
		_ = c.Close()
	}
}
