package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 128 << 10
	// hangUpPatience is how long the app may go on working for a client that
	// has left.
	hangUpPatience = 30 * time.Second

	maxMethodInID = 16
	maxPathInID   = 120
)

type (
	connKey     struct{}
	exchangeKey struct{}
)

// httpFront is the side of an HTTP gate that clients see.
type httpFront struct {
	gate      *Gate
	server    *http.Server
	proxy     *httputil.ReverseProxy
	app       *upstream
	peers     peers
	fromPeers peerListener
	patience  time.Duration
}

func newHTTPFront(g *Gate) *httpFront {
	f := &httpFront{gate: g, app: newUpstream(g.config.Spec), patience: hangUpPatience}
	f.fromPeers = peerListener{g, make(chan net.Conn)}
	// These logs are mostly of what strangers send to an open port.
	noise := slog.NewLogLogger(g.log.Handler(), slog.LevelDebug)
	f.proxy = &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { rewrite(r, g.config.Spec.Upstream) },
		Transport:  f,
		BufferPool: &buffers,
		ErrorLog:   noise,
		ModifyResponse: func(reply *http.Response) error {
			exchangeOf(reply.Request).answered(reply)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, err error) { exchangeOf(r).failed(err) },
	}
	// There is no idle timeout: closing an idle connection races with the
	// client's next request.
	f.server = &http.Server{
		Handler:                      f,
		Protocols:                    new(http.Protocols),
		ReadHeaderTimeout:            headerTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     noise,
		BaseContext:                  func(net.Listener) context.Context { return g.alive },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			c := clientConnOf(conn)
			c.ctx = ctx
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if c := clientConnOf(conn); c != nil && state == http.StateIdle {
				c.flushed()
			}
		},
	}
	f.server.Protocols.SetHTTP1(true)
	f.server.Protocols.SetHTTP2(true)
	f.server.Protocols.SetUnencryptedHTTP2(true)
	return f
}

// RoundTrip sends a request to whoever has admitted it.
func (f *httpFront) RoundTrip(r *http.Request) (*http.Response, error) {
	if via := exchangeOf(r).via; via != nil {
		return via.roundTrip(r)
	}
	return f.app.RoundTrip(r)
}

func (f *httpFront) serve(l listener) error {
	f.gate.running.add()
	go func() {
		defer f.gate.running.done()
		_ = f.server.Serve(f.fromPeers) // fails only at Close
	}()
	config := f.gate.config
	switch {
	case config.TLS != nil && config.Spec.Scheme != "http":
		secure := config.TLS.Clone()
		secure.NextProtos = []string{"h2", "http/1.1"}
		return f.server.Serve(tls.NewListener(l, secure))
	case config.Spec.Scheme == "https":
		return errors.New("https needs --gate-cert and --gate-key")
	default:
		return f.server.Serve(l)
	}
}

// dismissIdle closes idle HTTP/1 connections and sends GOAWAY on the others.
// Shutdown would go on to poll, so it gets a context that has already ended.
func (f *httpFront) dismissIdle() { _ = f.server.Shutdown(f.gate.closing) }

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g := f.gate
	g.running.add()
	defer g.running.done()
	if conn := connOf(r.Context()); conn.fromPeer && r.Method == reserveMethod {
		f.serveReserve(w, r, conn)
		return
	}
	x := newExchange(f, w, r)
	defer x.end()

	if r.Method == http.MethodConnect || r.Method == reserveMethod {
		http.Error(x, "a gate does not forward this method", http.StatusNotImplemented)
		return
	}
	if g.config.PassAll || g.passes.cover(r.URL.Path) {
		x.conn.dropReservation()
		x.passed = g.config.Passed.Adopt(drain.Work{Kind: "passed request", ID: x.id, Place: g.place})
	} else if !x.place() {
		refuse(x)
		return
	}
	x.forward()
}

func refuse(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, "the server is not taking requests now; try again", http.StatusServiceUnavailable)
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
