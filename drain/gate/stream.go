package gate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
)

// WriteHeader decides as late as it can whether the connection stays open.
func (x *exchange) WriteHeader(status int) {
	if status >= http.StatusOK {
		header := x.Header()
		if x.closesConn() {
			header.Set("Connection", "close") // HTTP/2 turns this into GOAWAY
		}
		if _, ok := header["Content-Type"]; !ok {
			header["Content-Type"] = nil // or net/http would guess one
		}
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) closesConn() bool {
	g := x.front.gate
	if x.request.ProtoMajor == 1 && (!x.upload.complete.Load() || g.slots.Crowded(connlimit.Client)) {
		return true
	}
	return !x.delaysGoAway && (x.declined || g.leaving.Load())
}

// Write holds nothing back: the app may be streaming even if it named a length.
func (x *exchange) Write(p []byte) (int, error) {
	x.conn.replyWrites.Add(1)
	defer x.conn.replyWrites.Add(-1)
	n, err := x.ResponseWriter.Write(p)
	if err == nil && x.reply.ReadCloser != nil {
		err = http.NewResponseController(x.ResponseWriter).Flush()
	}
	x.writeFailed = err != nil
	return n, err
}

// Unwrap serves http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Hijack keeps what the client sent straight after its upgrade request, which
// the proxy would leave in the buffer.
func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(x.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	x.hijacked = true
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	return upgradedConn{conn, io.MultiReader(early, conn)}, buffered, nil
}

type upgradedConn struct {
	net.Conn
	input io.Reader
}

func (c upgradedConn) Read(p []byte) (int, error) { return c.input.Read(p) }

func (c upgradedConn) Close() error {
	clientConnOf(c.Conn).awaitSentAtEnd()
	return c.Conn.Close()
}

func (c upgradedConn) CloseWrite() error { return closeWrite(c.Conn) }

// requestBody notes how far an upload has come.
type requestBody struct {
	source                    io.Reader
	started, complete, broken atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.complete.Load() {
		return 0, io.EOF // the transport may ask again after the handler has returned
	}
	b.started.Store(true)
	n, err := b.source.Read(p)
	if err == io.EOF {
		b.complete.Store(true)
	} else if err != nil {
		b.broken.Store(true)
	}
	return n, err
}

// Close leaves the body to the server, and unread for another attempt.
func (b *requestBody) Close() error { return nil }

type replyBody struct {
	io.ReadCloser
	exchange *exchange
}

// Close does not wait, as HTTP/2 would, for an upload that the app no longer wants.
func (b *replyBody) Close() error {
	if !b.exchange.upload.complete.Load() {
		b.exchange.cancel()
	}
	return b.ReadCloser.Close()
}

const bufferSize = 32 << 10

var buffers bufferPool

// bufferPool holds array pointers, which unlike slices cost no allocation.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }
