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
		g.http.serveConn(c, c)
	}
}

type reservation struct {
	ticket *drain.Ticket
	expiry *time.Timer
}

// serveReserve admits the next request on a peer's connection, or says no.
func (f *httpFront) serveReserve(w http.ResponseWriter, r *http.Request, conn *clientConn) {
	g := f.gate
	conn.dropReservation()
	var owner stickyKey
	asked, _ := hex.DecodeString(r.Header.Get(ownerHeader))
	copy(owner[:], asked)
	var ticket *drain.Ticket
	if !g.leaving.Load() && (len(asked) == 0 || g.config.Sticky.owns(owner)) {
		ticket = g.admit("request", "handed over from "+r.RemoteAddr)
	}
	if ticket == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	conn.slot.Begin() // until the reservation is taken or expires
	reserved := &reservation{ticket: ticket}
	reserved.expiry = time.AfterFunc(reservationTimeout, func() {
		if conn.reserved.CompareAndSwap(reserved, nil) {
			ticket.Drop()
			conn.slot.End()
		}
	})
	conn.reserved.Store(reserved)
	w.WriteHeader(http.StatusNoContent)
}

func (c *clientConn) takeReservation() *drain.Ticket {
	reserved := c.reserved.Swap(nil)
	if reserved == nil {
		return nil
	}
	reserved.expiry.Stop()
	c.slot.End()
	return reserved.ticket
}

func (c *clientConn) dropReservation() {
	if ticket := c.takeReservation(); ticket != nil {
		ticket.Drop()
	}
}

func connOf(ctx context.Context) *clientConn { return ctx.Value(connKey{}).(*clientConn) }
