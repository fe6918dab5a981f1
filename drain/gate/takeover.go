package gate

import (
	"context"
	"encoding/hex"
	"net"
	"net/http"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// reservationTimeout is how long a peer may take to send the request that it
// had admitted, since a drain waits for that.
const reservationTimeout = 5 * time.Second

// ServePeer takes over a connection on which another member's gate hands
// requests over. The caller vouches for who is at the other end.
func (g *Gate) ServePeer(conn net.Conn) {
	if g.http == nil {
		_ = conn.Close()
		return
	}
	ctx, cancel := context.WithTimeout(g.closing, reserveTimeout)
	defer cancel()
	if c, err := g.track(ctx, conn); err == nil {
		c.fromPeer = true
		go g.http.serveConn(c)
	}
}

type reservation struct {
	app    *backend
	ticket *drain.Ticket
	expiry *time.Timer
}

// reserve admits the next request on a peer's connection, or says no.
func (c *clientConn) reserve(r *http.Request) bool {
	g := c.gate
	c.dropReservation()
	c.announced = parseOrigin(r.Header.Get(originHeader))
	var owner stickyKey
	asked, _ := hex.DecodeString(r.Header.Get(ownerHeader))
	copy(owner[:], asked)
	var app *backend
	var ticket *drain.Ticket
	if !g.leaving.Load() && !g.unhealthy.Load() && (len(asked) == 0 || g.backends.Load().owns(owner)) {
		app, ticket = g.admit("request", "handed over from "+c.clientAddress)
	}
	if ticket == nil {
		return false
	}
	c.slot.Begin() // until the reservation is taken or expires
	reserved := &reservation{app: app, ticket: ticket}
	reserved.expiry = time.AfterFunc(reservationTimeout, func() {
		if c.reserved.CompareAndSwap(reserved, nil) {
			ticket.Drop()
			c.slot.End()
		}
	})
	c.reserved.Store(reserved)
	return true
}

func (c *clientConn) takeReservation() *reservation {
	reserved := c.reserved.Swap(nil)
	if reserved != nil {
		reserved.expiry.Stop()
		c.slot.End()
	}
	return reserved
}

func (c *clientConn) dropReservation() {
	if reserved := c.takeReservation(); reserved != nil {
		reserved.ticket.Drop()
	}
}
