package gate

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// settleTime is how long a client gets to take in a reply before a GOAWAY
	// may follow. The JDK's fails a reply that it has received but not yet read.
	settleTime = 500 * time.Millisecond
	// maxPostponement bounds how long a request waits for its connection's GOAWAY.
	maxPostponement = 5 * time.Second
)

// goAway decides when an HTTP/2 connection is told to close. Some clients, such
// as the JDK's HttpClient, fail every open stream on any GOAWAY, so it is sent
// only while the connection carries nothing that the app has seen.
type goAway struct {
	send func()
	sent chan struct{}

	mu      sync.Mutex
	used    bool // it has carried a stream that needs this care
	open    int
	due     bool
	settled time.Time // when the client will have read the last reply
	timer   *time.Timer
}

// survivesGoAway is true of gRPC, whose clients must let their calls finish and
// depend on an early GOAWAY to move to another server.
func survivesGoAway(r *http.Request) bool {
	subtype, ok := strings.CutPrefix(r.Header.Get("Content-Type"), "application/grpc")
	return ok && !strings.HasPrefix(subtype, "-web")
}

// tryEnter counts a stream, unless it must wait for the GOAWAY: one that has
// just been sent, or, if insist, one that is due.
func (a *goAway) tryEnter(insist bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used = true
	if a.wasSent() || insist && a.due {
		return false
	}
	a.open++
	return true
}

func (a *goAway) enter() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open++
}

// leave ends a stream. Refusals put the GOAWAY off only once, or a client that
// keeps asking would never be sent elsewhere.
func (a *goAway) leave(refused, leaving bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !refused || !a.due {
		a.settled = time.Now().Add(settleTime)
	}
	a.open--
	a.due = refused || leaving
	a.sendIfQuiet()
}

func (a *goAway) makeDue() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.due = true
	a.sendIfQuiet()
}

func (a *goAway) sendIfQuiet() {
	switch wait := time.Until(a.settled); {
	case !a.due || a.open > 0 || a.wasSent():
	case wait <= 0:
		close(a.sent)
		a.send()
	case a.timer != nil:
		a.timer.Reset(wait)
	default:
		a.timer = time.AfterFunc(wait, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.sendIfQuiet()
		})
	}
}

func (a *goAway) wasSent() bool {
	return wait.Closed(a.sent)
}

func (a *goAway) state() (used, due bool, settled time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used, a.due && !a.wasSent(), a.settled
}

func (a *goAway) await(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, maxPostponement)
	defer cancel()
	select {
	case <-a.sent:
		return true
	case <-ctx.Done():
		return false
	}
}

// enterStream is false if an HTTP/2 request must be refused. When the gate
// no longer listens, a busy connection is brought to rest by postponing its new
// requests until after the GOAWAY. Those of a client that hangs up on it are
// then never sent on.
func (x *exchange) enterStream() bool {
	g, a := x.front.gate, &x.conn.goAway
	if a.tryEnter(g.aside.Load() || g.deaf.Load() && x.front.peers.any()) {
		return g.closing.Err() == nil
	}
	defer a.enter()
	x.postponed = g.config.HandedOver.Adopt(drain.Work{Kind: "postponed request", ID: x.id, Place: g.place})
	ctx, cancel := context.WithCancel(x.request.Context())
	defer cancel()
	defer context.AfterFunc(g.closing, cancel)()
	return a.await(ctx) && wait.Sleep(ctx, settleTime)
}

// seeOff keeps a stop handing requests over until each connection that is due a
// GOAWAY has had it. Its client would otherwise meet a closed gate.
func (g *Gate) seeOff() {
	for _, c := range g.connections() {
		if _, due, _ := c.goAway.state(); due {
			ticket := g.config.HandedOver.Adopt(drain.Work{Kind: "HTTP/2 connection", ID: "from " + c.clientAddress, Place: g.place})
			g.spawn(func() {
				defer ticket.Drop()
				c.goAway.await(c.open)
			})
		}
	}
}
