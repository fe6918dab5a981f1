package gate

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// lastChance is how long a reply is still forwarded to a client that seemed
// to hang up before it. The client may only have closed its sending half.
const lastChance = 250 * time.Millisecond

// An exchange is one request and its reply. It is the ResponseWriter that the
// proxy writes to, and it decides what becomes of the ticket.
type exchange struct {
	http.ResponseWriter
	front   *httpFront
	conn    *clientConn
	request *http.Request
	id      string
	upload  requestBody
	reply   replyBody

	app       *backend
	ticket    *drain.Ticket // nil if passed or refused
	passed    *drain.Ticket
	postponed *drain.Ticket // while it waits for a GOAWAY
	via       *peerConn     // nil unless a peer serves it
	stickyKey stickyKey
	outcome   func(*drain.Ticket)
	longLived bool // so Close does not wait for it

	declined     bool // answered by the gate itself, and so not work
	delaysGoAway bool

	hijacked, writeFailed bool

	cancel context.CancelFunc // of the request to the app

	mu        sync.Mutex
	streaming bool        // the reply's headers have arrived
	hungUp    bool        // the client has left
	giveUp    *time.Timer // set if it left before the headers
}

func newExchange(f *httpFront, w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{ResponseWriter: w, front: f, request: r, id: describe(r), outcome: (*drain.Ticket).Finish}
	x.app = f.gate.backends.Load().current
	x.conn, x.stickyKey = connOf(r.Context()), x.app.Sticky.keyIn(r)
	x.delaysGoAway = r.ProtoMajor == 2 && !survivesGoAway(r)
	x.upload.source = r.Body
	x.upload.complete.Store(r.ContentLength == 0)
	if r.ContentLength != 0 {
		// Otherwise the first byte of the reply would discard the rest of the upload.
		_ = http.NewResponseController(w).EnableFullDuplex()
	}
	f.gate.replies.add()
	return x
}

func exchangeOf(r *http.Request) *exchange { return r.Context().Value(exchangeKey{}).(*exchange) }

// refuse answers for the app, and asks the client to go elsewhere. One that
// does not read the answer holds nothing up.
func (x *exchange) refuse(status int, why string) {
	g := x.front.gate
	x.declined = true
	x.endPostponement()
	x.releaseConn()
	g.courtesies.add()
	g.replies.done()
	http.Error(x, why, status)
}

func (x *exchange) endPostponement() {
	if x.postponed != nil {
		x.postponed.Drop()
	}
}

// releaseConn says that x no longer needs its connection to stay.
func (x *exchange) releaseConn() {
	if x.delaysGoAway {
		x.conn.goAway.leave(x.declined, x.front.gate.leaving.Load())
	}
	x.conn.slot.End()
}

func (x *exchange) forward() {
	x.endPostponement()
	if g := x.front.gate; x.via != nil {
		defer func() { x.via.finish(x.upload.complete.Load()) }()
	} else if x.ticket != nil {
		defer x.app.Sticky.leave(x.app.Sticky.enter(x.stickyKey, g.place))
	}
	ctx, cancel := context.WithCancel(x.conn.ctx)
	x.cancel = cancel
	stopWatching := context.AfterFunc(x.request.Context(), x.hangUp)
	aborted := true // the proxy panics to break off a reply
	defer func() {
		stopWatching()
		cancel()
		x.mu.Lock()
		defer x.mu.Unlock()
		x.streaming = true // a late hangUp must start no timer
		if x.giveUp != nil {
			x.giveUp.Stop()
		}
		switch {
		case !aborted, x.giveUp != nil:
		case x.hungUp, x.writeFailed, x.upload.broken.Load():
			x.outcome = (*drain.Ticket).Drop
		default:
			x.outcome = (*drain.Ticket).Lose
			x.front.gate.warn("the app broke off a reply", "request", x.id)
		}
	}()
	r := x.request.WithContext(context.WithValue(ctx, exchangeKey{}, x))
	r.Body = &x.upload
	x.front.proxy.ServeHTTP(x, r)
	aborted = false
}

// hangUp keeps a request that the app has not answered: the app is most likely
// still working on it, and a stop must wait for that.
func (x *exchange) hangUp() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.hungUp = true
	if x.streaming {
		x.cancel()
	} else {
		x.giveUp = time.AfterFunc(x.front.hangUpTimeout, x.cancel)
	}
}

// answered is called with the headers of the app's reply.
func (x *exchange) answered(reply *http.Response) {
	x.mu.Lock()
	x.streaming = true
	if x.giveUp != nil {
		x.giveUp.Reset(lastChance)
	}
	x.mu.Unlock()

	if g := x.front.gate; x.via == nil && x.ticket != nil {
		x.app.Sticky.observe(reply, x.stickyKey, g.place)
	}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		x.becomeLongLived("WebSocket")
		return
	}
	x.reply = replyBody{reply.Body, x}
	reply.Body = &x.reply
	mediaType, _, _ := strings.Cut(reply.Header.Get("Content-Type"), ";")
	if strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream") {
		x.becomeLongLived("event stream")
	}
}

func (x *exchange) becomeLongLived(kind string) {
	g := x.front.gate
	x.longLived = true
	g.replies.done()
	switch {
	case x.passed != nil:
		x.passed.Drop()
	case x.via != nil:
		x.ticket = g.beginLongLived(g.config.HandedOverSessions, x.ticket, "handed-over "+kind, x.id, x.cut)
	default:
		x.ticket = g.beginLongLived(x.app.Sessions, x.ticket, kind, x.id, x.cut)
	}
}

// cut ends a session, even one that is stuck writing to its client.
func (x *exchange) cut() {
	x.mu.Lock()
	x.hungUp = true
	x.mu.Unlock()
	x.cancel()
	if x.request.ProtoMajor == 1 {
		x.conn.cut()
	} else {
		_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Unix(1, 0))
	}
}

// failed is called when there is no reply to forward.
func (x *exchange) failed(err error) {
	switch {
	case x.hijacked:
		x.outcome = (*drain.Ticket).Drop
	case x.upload.broken.Load():
		x.outcome = (*drain.Ticket).Drop
		http.Error(x, "the request's body is incomplete", http.StatusBadRequest)
	default:
		x.outcome = (*drain.Ticket).Lose
		x.front.gate.warn("the app did not answer", "request", x.id, "error", err)
		http.Error(x, "the app did not answer", http.StatusBadGateway)
	}
}

// end runs as the handler returns, and arranges for settle to be called once
// net/http has written the rest of the reply.
func (x *exchange) end() {
	g := x.front.gate
	if x.longLived {
		g.endLongLived(x.ticket)
	}
	switch {
	case x.hijacked:
		x.settle()
	case x.request.ProtoMajor == 1:
		if !x.upload.complete.Load() {
			x.conn.linger()
		}
		x.conn.unflushed.Store(x)
	default:
		//nolint:staticcheck // The request's context ends before the last frame is sent; this does not.
		streamClosed := x.ResponseWriter.(http.CloseNotifier).CloseNotify()
		g.spawn(func() {
			<-streamClosed
			x.conn.awaitFlush()
			x.conn.whenSent(x.settle)
		})
	}
}

func (x *exchange) settle() {
	if x.declined {
		x.front.gate.courtesies.done()
		return
	}
	x.releaseConn()
	if x.ticket != nil {
		x.outcome(x.ticket)
	} else {
		x.passed.Drop()
	}
	if !x.longLived {
		x.front.gate.replies.done()
	}
}
