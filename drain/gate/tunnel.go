package gate

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// closeEchoTime is how long a WebSocket's client gets to answer a Close frame.
const closeEchoTime = 250 * time.Millisecond

// A tunnel carries a connection that has switched protocols.
type tunnel struct {
	client *http1Client
	app    *link

	fromClient *frames       // nil unless it is a WebSocket
	finished   chan struct{} // the client has no more to say
}

func (x *exchange) tunnel(r *reply) {
	t := &tunnel{client: x.client.(*http1Client), app: x.call.link, finished: make(chan struct{})}
	x.call.unwatch()
	t.app.whenSlow(nil)
	var fromApp io.Reader = t.app.input
	var parting *goodbye
	sent := new(frames)
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		parting = &goodbye{source: fromApp, messages: sent, interrupt: t.app.interrupt}
		fromApp, t.fromClient = parting, new(frames)
	}
	x.becomeLongLived("WebSocket", parting)
	x.begin(r)
	go t.upstream()
	err := x.send(nil, false, nil)
	if err == nil {
		x.record.Bytes, err = t.downstream(fromApp)
	}
	switch {
	case err == nil && parting == nil:
		_ = closeWrite(t.client.socket)
		<-t.finished
	case sent.closing || parting != nil && parting.said:
		select {
		case <-t.finished:
		case <-time.After(closeEchoTime):
		}
	}
	t.app.cut()
	t.client.stopUpload()
	<-t.finished
	t.client.conn.linger()
	t.client.conn.awaitSentAtEnd()
	if parting != nil && parting.expected.Load() && (!sent.between() || !t.fromClient.between()) {
		x.outcome = (*drain.Ticket).Lose
	}
}

func (t *tunnel) downstream(fromApp io.Reader) (int64, error) {
	buffer := newBuffer()
	defer buffers.Put(buffer)
	// The wrappers hide the methods that would bring buffers of their own.
	return io.CopyBuffer(struct{ io.Writer }{t.client.socket}, struct{ io.Reader }{fromApp}, buffer[:])
}

// upstream ends with the client's Close frame, after which a WebSocket carries nothing.
func (t *tunnel) upstream() {
	defer close(t.finished)
	buffer := newBuffer()
	defer buffers.Put(buffer)
	for f := t.fromClient; ; {
		n, err := t.client.input.Read(buffer[:])
		for used := 0; f != nil && used < n; {
			used += f.advance(buffer[used:n])
		}
		switch left := errors.Is(err, io.EOF); {
		case write(t.app, buffer[:n]) != nil:
			return
		case left && f == nil:
			_ = closeWrite(t.app.Conn)
			return
		case left || f != nil && f.closing && f.between():
			t.awaitApp(left)
			return
		case err != nil:
			t.app.cut()
			return
		}
	}
}

// awaitApp bounds the time that the app takes to close its end.
func (t *tunnel) awaitApp(clientLeft bool) {
	if t.app.setLimit(func() { t.app.maxSilence = hangUpTimeout }); clientLeft {
		_ = closeWrite(t.app.Conn)
	}
}
