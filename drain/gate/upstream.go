package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// dialTimeout is long because a busy app's accept queue may be full.
	dialTimeout = 60 * time.Second
	// appIdleTimeout is below any common server's (gunicorn's is 2s), so that
	// the app does not close a connection just as a request is sent on it.
	appIdleTimeout  = time.Second
	maxIdleAppConns = 1024
)

// An upstream is how a gate reaches one app.
type upstream struct {
	gate   *Gate
	spec   Spec
	shared pool
	h2c    *http.Transport // nil unless asked for
}

func newUpstream(g *Gate, address string) *upstream {
	u := &upstream{gate: g, spec: g.config.Spec, shared: pool{size: maxIdleAppConns, maxAge: appIdleTimeout}}
	if u.spec.Upstream = address; u.spec.H2C {
		u.h2c = newH2CTransport(u)
	}
	return u
}

// host stands in for a Host header that an HTTP/1.0 client did not send.
func (u *upstream) host() string {
	if u.spec.Via == viaUnix {
		return "localhost"
	}
	return u.spec.Upstream
}

// dial uses a goroutine of its own, or its deep stack would stay with an idle client.
func (u *upstream) dial(ctx context.Context, o origin) (l *link, err error) {
	dialled := make(chan struct{})
	go func() {
		defer close(dialled)
		var conn *outbound
		if conn, err = u.gate.dialApp(ctx, u.spec, o); err == nil {
			l = u.gate.newLink(conn)
		}
	}()
	<-dialled
	return l, err
}

func (u *upstream) close() {
	if u.shared.close(); u.h2c != nil {
		u.h2c.CloseIdleConnections()
	}
}

// An outbound is a connection that a gate has made.
type outbound struct {
	net.Conn
	slot *connlimit.Slot
}

func (c *outbound) Close() error {
	defer c.slot.Release()
	return c.Conn.Close()
}

func (g *Gate) dialApp(ctx context.Context, spec Spec, o origin) (*outbound, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return g.dialOut(ctx, func(ctx context.Context) (net.Conn, error) { return spec.dial(ctx, &o) })
}

func (g *Gate) dialOut(ctx context.Context, dial func(context.Context) (net.Conn, error)) (*outbound, error) {
	slot, err := g.slots.Take(ctx, connlimit.Outbound)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx)
	if err != nil {
		slot.Release()
		return nil, err
	}
	return &outbound{conn, slot}, nil
}

// Dial connects to the app as the gate does, for a request of the caller's own.
func (s Spec) Dial(ctx context.Context) (net.Conn, error) { return s.dial(ctx, nil) }

func (s Spec) dial(ctx context.Context, o *origin) (net.Conn, error) {
	switch s.Via {
	case viaUnix:
		return dialUnix(ctx, s.Upstream)
	case viaTLS:
		host, _, _ := net.SplitHostPort(s.Upstream)
		address, _ := netip.ParseAddr(host)
		// An app's certificate names its public host, and nobody can come between us on loopback.
		config := &tls.Config{InsecureSkipVerify: host == "localhost" || address.IsLoopback(), NextProtos: []string{"http/1.1"}} //nolint:gosec // See above.
		return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", s.Upstream)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Upstream)
	if err != nil || s.Via != viaProxy {
		return conn, err
	}
	if o == nil {
		o = &origin{client: addressOf(conn.LocalAddr()), server: addressOf(conn.RemoteAddr())}
	}
	if err := writeProxyHeader(conn, *o); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// dialUnix waits while the app's queue is full, as TCP does by itself.
func dialUnix(ctx context.Context, path string) (net.Conn, error) {
	for pauses := wait.Backoff(time.Millisecond, 100*time.Millisecond); ; {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if !errors.Is(err, syscall.EAGAIN) || !wait.Sleep(ctx, pauses.NextBackOff()) {
			return conn, err
		}
	}
}

// privateLinks serve one client of one app.
type privateLinks struct {
	pool
	app           *backend
	client        netip.AddrPort
	authenticated bool
}

// pools says where x finds a link, and where it leaves it. Either may be nil. One
// that names its client, or may be logged in, never serves another.
func (c *clientConn) pools(x *exchange) (from, to *pool) {
	shared, named, authenticates := &x.app.upstream.shared, x.app.upstream.spec.Via == viaProxy, authenticatesConn(x.request)
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.private
	if own != nil && (own.app != x.app || own.client != x.origin.client || authenticates && !own.authenticated) {
		own.close()
		own, c.private = nil, nil
	}
	switch {
	case own != nil:
	case !named && !authenticates:
		return shared, shared
	case c.fromPeer || c.open.Err() != nil: // a peer's connection carries one client after another
		return nil, nil
	default:
		own = &privateLinks{pool: pool{size: maxIdleAppConns, maxAge: appIdleTimeout}, app: x.app, client: x.origin.client, authenticated: authenticates}
		if c.private = own; authenticates {
			own.size, own.maxAge = 1, 0
		}
	}
	return &own.pool, &own.pool
}
