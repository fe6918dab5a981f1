package gate

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// An upload is a request's body on its way to the app. Its failure is never the
// call's: an app may answer, and close, without reading it.
type upload struct {
	complete, broken atomic.Bool // as read from the client
	sent             bool        // the app has been given all of it

	ended    chan struct{} // nil unless it has had a goroutine
	stopping atomic.Bool
	// waitingSince is when the app was last given something, or 0 while the client is awaited.
	waitingSince atomic.Int64
}

type sender interface {
	send(piece []byte, last bool, trailer http.Header) error
}

// appTime is how long the app has kept the request waiting.
func (u *upload) appTime() time.Duration {
	if since := u.waitingSince.Load(); since != 0 {
		return time.Since(time.Unix(0, since))
	}
	return 0
}

// sendWhole is for a body that is empty, or in the client's buffer.
func (c *call) sendWhole(out *output) {
	if r := c.exchange.request; r.ContentLength > 0 {
		_, _ = out.pending.ReadFrom(r.Body)
		c.upload.complete.Store(true)
	}
	c.upload.sent = out.send(nil, true, nil) == nil
}

func (c *call) startUpload(to sender) {
	u := &c.upload
	c.watchApp()
	u.ended = make(chan struct{})
	go func() {
		defer close(u.ended)
		if u.sent = u.copy(to, c.exchange.request); u.sent {
			c.stopWatching = c.exchange.client.watch(c.hangUp)
		} else if u.broken.Load() {
			c.hangUp()
		}
	}()
}

func (u *upload) copy(to sender, r *http.Request) bool {
	buffer := newBuffer()
	defer buffers.Put(buffer)
	for {
		u.waitingSince.Store(0)
		n, err := r.Body.Read(buffer[:])
		u.waitingSince.Store(time.Now().UnixNano())
		switch {
		case err == io.EOF:
			u.complete.Store(true)
			return to.send(buffer[:n], true, r.Trailer) == nil
		case err != nil:
			u.broken.Store(!u.stopping.Load())
			return false
		case to.send(buffer[:n], false, nil) != nil:
			return false
		}
	}
}

// stopUpload returns once nothing reads the request's body.
func (c *call) stopUpload() {
	u := &c.upload
	if u.ended == nil || u.stopping.Swap(true) {
		return
	}
	c.exchange.client.stopUpload()
	if l := c.link; l != nil {
		_ = l.SetWriteDeadline(longAgo)
		defer func() { _ = l.SetWriteDeadline(time.Time{}) }()
	}
	<-u.ended
}
