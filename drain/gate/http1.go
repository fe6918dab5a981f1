package gate

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// longAgo is a deadline that ends a read or a write at once.
var longAgo = time.Unix(1, 0)

// An http1Client serves one HTTP/1 connection on one goroutine.
type http1Client struct {
	conn   *clientConn
	socket net.Conn // conn, or its TLS
	input  *input
	output output

	request     *http.Request
	closing     bool // this reply is the last
	endsByClose bool // and has no other sign of its end
}

func (f *httpFront) serveHTTP1(c *clientConn, socket net.Conn) {
	h := &http1Client{conn: c, socket: socket, input: newInput(socket, maxHeaderBytes), output: output{to: socket}}
	h.input.tap.onSplit = func() { _ = c.SetReadDeadline(time.Now().Add(f.gate.headerTimeout)) }
	for first := true; !h.closing && h.awaitRequest(); first = false {
		if first && socket == c && !c.fromPeer && h.speaksHTTP2() {
			c.unread(h.input.Reader)
			f.serveHTTP2(c, c)
			return
		}
		h.serveRequest(f, first)
		h.request = nil
	}
	if h.closing && h.input.Buffered() > 0 {
		c.linger()
	}
	_ = socket.Close()
}

// awaitRequest skips the blank lines that some clients send after a body.
func (h *http1Client) awaitRequest() bool {
	if !h.conn.beginIdle() {
		return false
	}
	defer h.conn.endIdle()
	for {
		next, err := h.input.Peek(1)
		if err != nil || next[0] != '\r' && next[0] != '\n' {
			return err == nil
		}
		_, _ = h.input.Discard(1)
	}
}

func (h *http1Client) speaksHTTP2() bool {
	const preface = "PRI * HTTP/2" // shorter than any request
	start, _ := h.input.Peek(len(preface))
	return string(start) == preface
}

func (h *http1Client) serveRequest(f *httpFront, hasDeadline bool) {
	c := h.conn
	head, err := h.input.readHead(func() (err error) {
		h.request, err = http.ReadRequest(h.input.Reader)
		return err
	})
	if hasDeadline || h.input.tap.split {
		_ = c.SetReadDeadline(time.Time{})
	}
	if _, broken := errors.AsType[*net.OpError](err); broken || !c.slot.Begin() { // or it has just been shed
		h.closing = true
		return
	}
	if err != nil {
		h.request = &http.Request{URL: new(url.URL), ProtoMajor: 1, ContentLength: -1}
	} else if c.fromPeer && h.request.Method == reserveMethod {
		h.answerReserve()
		return
	}
	x := newExchange(f, c, h, h.request, head)
	defer h.end(x)
	switch {
	case errors.Is(err, errHeadTooLarge):
		x.refuse(http.StatusRequestHeaderFieldsTooLarge, err.Error())
	case err != nil:
		x.refuse(http.StatusBadRequest, "the request is malformed")
	case h.request.ProtoMajor != 1:
		x.refuse(http.StatusHTTPVersionNotSupported, "this version of HTTP is not supported")
	default:
		x.serve()
	}
}

func (h *http1Client) answerReserve() {
	defer h.conn.slot.End()
	answer := "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
	if h.conn.reserve(h.request) {
		answer = "HTTP/1.1 204 No Content\r\n\r\n"
	}
	h.closing = write(h.socket, []byte(answer)) != nil
}

func (h *http1Client) end(x *exchange) {
	if x.end(); !x.call.upload.complete.Load() {
		h.closing = true
		h.conn.linger()
	} else if x.call.upload.ended != nil {
		_ = h.conn.SetReadDeadline(time.Time{}) // undoes stopUpload
	}
	if h.conn.hasUnsent() {
		h.conn.whenSent(x.settle)
	} else {
		x.settle()
	}
}

func (h *http1Client) inform(r *reply) {
	if h.request.ProtoAtLeast(1, 1) {
		h.writeHead(r, r.fields, false)
		_ = h.send(nil, false, nil) // the final reply will fail too
	}
}

func (h *http1Client) begin(r *reply, closesConn bool) {
	f, modern, chunked := r.fields, h.request.ProtoAtLeast(1, 1), false
	switch status := r.StatusCode; {
	case status == http.StatusSwitchingProtocols:
		h.closing = true
		h.writeHead(r, f, false)
		return
	case status == http.StatusNoContent || status == http.StatusNotModified || f.has("Content-Length"):
	case h.request.Method == http.MethodHead:
		if modern && len(r.TransferEncoding) > 0 {
			f = f.with("Transfer-Encoding", "chunked")
		}
	case modern:
		f, chunked = f.with("Transfer-Encoding", "chunked"), true
	default:
		closesConn, h.endsByClose = true, true
		h.conn.resetAtClose(true)
	}
	if h.closing = closesConn || h.request.Close || h.conn.retired.Load(); h.closing {
		f = f.with("Connection", "close")
	} else if !modern {
		f = f.with("Connection", "keep-alive")
	}
	h.writeHead(r, f, chunked)
}

func (h *http1Client) writeHead(r *reply, f fields, chunked bool) {
	space := ""
	if !strings.Contains(r.Status, " ") {
		space = " "
	}
	h.output.chunked = chunked
	h.output.head(f, "HTTP/1.1 ", r.Status, space)
}

func (h *http1Client) send(piece []byte, last bool, trailer http.Header) error {
	h.conn.replyWrites.Add(1)
	defer h.conn.replyWrites.Add(-1)
	if last && h.endsByClose {
		defer h.conn.resetAtClose(false)
	}
	return h.output.send(piece, last, trailer)
}

func (h *http1Client) abort() {
	if h.closing = true; h.endsByClose {
		h.conn.cut() // without TLS's goodbye
	}
}

func (h *http1Client) cut()        { h.conn.cut() }
func (h *http1Client) stopUpload() { _ = h.conn.SetReadDeadline(longAgo) }

func (h *http1Client) bodyIsHere() bool {
	return h.request.ContentLength >= 0 && h.request.ContentLength <= int64(h.input.Buffered())
}

// watch reads ahead, and sees nothing once the buffer is full.
func (h *http1Client) watch(hungUp func()) (stop func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for h.input.Buffered() < h.input.Size() {
			if _, err := h.input.Peek(h.input.Buffered() + 1); err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					hungUp()
				}
				return
			}
		}
	}()
	return func() {
		_ = h.conn.SetReadDeadline(longAgo)
		<-ended
		_ = h.conn.SetReadDeadline(time.Time{})
	}
}
