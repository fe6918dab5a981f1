package gate

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"time"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 128 << 10
	// hangUpTimeout is how long the app may be silent once it knows that its client has left.
	hangUpTimeout = 30 * time.Second
)

// A client is one request's side of a connection, in either protocol.
type client interface {
	// inform sends a 1xx reply.
	inform(*reply)
	// begin sets the reply's head, which goes out with the next send.
	begin(r *reply, closesConn bool)
	send(piece []byte, last bool, trailer http.Header) error
	// abort makes sure that a reply which is not whole will not look so.
	abort()
	// cut breaks the reply off from another goroutine, even in a write.
	cut()
	// bodyIsHere tells whether the request's body can be read without a wait.
	bodyIsHere() bool
	// stopUpload makes a read of that body fail, from another goroutine.
	stopUpload()
	// watch calls hungUp if the client leaves. Until stop, the body must not be read.
	watch(hungUp func()) (stop func())
}

// httpFront is the side of an HTTP gate that clients see.
type httpFront struct {
	gate          *Gate
	secure        *tls.Config // nil without TLS
	peers         peers
	hangUpTimeout time.Duration
}

func newHTTPFront(g *Gate) *httpFront {
	f := &httpFront{gate: g, hangUpTimeout: hangUpTimeout}
	f.peers.gate = g
	if g.config.TLS != nil && g.config.Spec.Scheme != "http" {
		f.secure = g.config.TLS.Clone()
		f.secure.NextProtos = []string{"h2", "http/1.1"}
	}
	return f
}

func (f *httpFront) serve(l listener) error {
	if f.secure == nil && f.gate.config.Spec.Scheme == "https" {
		return errors.New("https needs --gate-cert and --gate-key")
	}
	for {
		c, err := l.accept()
		if err != nil {
			return err
		}
		go f.serveConn(c)
	}
}

// serveConn learns which protocol c speaks. There is no idle timeout after its first
// request: closing an idle connection races with the client's next.
func (f *httpFront) serveConn(c *clientConn) {
	defer func() {
		// A panic would end the supervisor, and with it the app.
		if failure := recover(); failure != nil {
			f.gate.log.Error("a connection failed", "panic", failure, "stack", string(debug.Stack()))
			_ = c.Close()
		}
	}()
	_ = c.SetDeadline(time.Now().Add(f.gate.headerTimeout))
	socket, multiplexed := f.greet(c)
	if socket == nil {
		_ = c.Close()
		return
	}
	_ = c.SetWriteDeadline(time.Time{})
	if multiplexed {
		f.serveHTTP2(c, socket)
	} else {
		f.serveHTTP1(c, socket)
	}
}

// greet returns c or its TLS, or nil if the client has failed.
func (f *httpFront) greet(c *clientConn) (socket net.Conn, multiplexed bool) {
	switch {
	case c.fromPeer:
		return c, false
	case !c.readProxyHeader():
		return nil, false
	case f.secure == nil:
		return c, false
	}
	secure := tls.Server(c, f.secure)
	if err := secure.Handshake(); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			_, _ = io.WriteString(c, "HTTP/1.0 400 Bad Request\r\n\r\nthis port needs https\n")
			c.linger()
		}
		f.gate.log.Debug("a TLS handshake failed", "from", c.clientAddress, "error", err)
		return nil, false
	}
	c.origin.secure = true
	return secure, secure.ConnectionState().NegotiatedProtocol == "h2"
}
