package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 128 << 10
	// hangUpTimeout is how long the app may go on working for a client that
	// has left.
	hangUpTimeout = 30 * time.Second

	maxMethodInID = 16
	maxPathInID   = 120
)

type (
	connKey     struct{}
	exchangeKey struct{}
)

// httpFront is the side of an HTTP gate that clients see.
type httpFront struct {
	gate                         *Gate
	protocols                    http.Protocols
	noise                        *log.Logger
	proxy                        *httputil.ReverseProxy
	peers                        peers
	hangUpTimeout, headerTimeout time.Duration
}

func newHTTPFront(g *Gate) *httpFront {
	f := &httpFront{gate: g, hangUpTimeout: hangUpTimeout, headerTimeout: headerTimeout}
	f.peers.gate = g
	// These logs are mostly of what strangers send to an open port.
	f.noise = slog.NewLogLogger(g.log.Handler(), slog.LevelDebug)
	f.proxy = &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { rewrite(r, exchangeOf(r.In).app.Upstream) },
		Transport:  f,
		BufferPool: &buffers,
		ErrorLog:   f.noise,
		ModifyResponse: func(reply *http.Response) error {
			exchangeOf(reply.Request).answered(reply)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, err error) { exchangeOf(r).failed(err) },
	}
	f.protocols.SetHTTP1(true)
	f.protocols.SetHTTP2(true)
	f.protocols.SetUnencryptedHTTP2(true)
	return f
}

// serveConn starts to serve c, which conn is or wraps. It gets a server of its
// own, since net/http can send GOAWAY only to all of a server's connections.
func (f *httpFront) serveConn(c *clientConn, conn net.Conn) {
	// There is no idle timeout: closing an idle connection races with the
	// client's next request.
	server := &http.Server{
		Handler:                      f,
		Protocols:                    &f.protocols,
		ReadHeaderTimeout:            f.headerTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     f.noise,
		BaseContext:                  func(net.Listener) context.Context { return f.gate.alive },
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			c.ctx = ctx
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateIdle {
				c.flushed()
			}
		},
	}
	_ = server.Serve(&oneConn{conn: conn}) // returns at once, and conn is still served
	c.server.Store(server)
}

// oneConn is a listener that yields one connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
func (*oneConn) Close() error     { return nil }

// RoundTrip sends a request to whoever has admitted it.
func (f *httpFront) RoundTrip(r *http.Request) (*http.Response, error) {
	x, config := exchangeOf(r), &f.gate.config
	switch {
	case x.via != nil:
		return x.via.roundTrip(r)
	case config.Unanswered == nil:
		return x.app.http.RoundTrip(r)
	}
	defer time.AfterFunc(config.UnansweredAfter, config.Unanswered).Stop()
	reply, err := x.app.http.RoundTrip(r)
	if err != nil {
		config.Unanswered()
	}
	return reply, err
}

func (f *httpFront) serve(l listener) error {
	var secure *tls.Config
	if config := f.gate.config; config.TLS != nil && config.Spec.Scheme != "http" {
		secure = config.TLS.Clone()
		secure.NextProtos = []string{"h2", "http/1.1"}
	} else if config.Spec.Scheme == "https" {
		return errors.New("https needs --gate-cert and --gate-key")
	}
	for {
		switch c, err := l.accept(); {
		case err != nil:
			return err
		case secure != nil:
			f.serveConn(c, tls.Server(c, secure))
		default:
			f.serveConn(c, c)
		}
	}
}

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g := f.gate
	g.running.add()
	defer g.running.done()
	conn := connOf(r.Context())
	if !conn.slot.Begin() {
		panic(http.ErrAbortHandler) // it has just been shed
	}
	if conn.fromPeer && r.Method == reserveMethod {
		defer conn.slot.End()
		f.serveReserve(w, r, conn)
		return
	}
	x := newExchange(f, w, r)
	defer x.end()

	switch entered := !x.delaysGoAway || x.enterStream(); {
	case r.Method == http.MethodConnect || r.Method == reserveMethod:
		x.refuse(http.StatusNotImplemented, "a gate does not forward this method")
	case entered && (x.pass() || x.place()):
		x.forward()
	default:
		x.Header().Set("Retry-After", "1")
		x.refuse(http.StatusServiceUnavailable, "the server is not taking requests now; try again")
	}
}

// describe names a request without its query and path parameters, which often
// hold secrets.
func describe(r *http.Request) string {
	path, _, _ := strings.Cut(r.URL.EscapedPath(), ";")
	cut := ""
	if len(path) > maxPathInID {
		path, cut = path[:maxPathInID], "..."
	}
	return r.Method[:min(len(r.Method), maxMethodInID)] + " " + path + cut + " from " + r.RemoteAddr
}
