package gate

import (
	"context"
	"encoding/hex"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A request is handed over in two steps on one connection: the peer is asked to
// admit it, and only then is any of it sent. So whatever fails in the first
// step may be tried elsewhere, and nothing ever is after it.
const (
	reserveMethod = "FWDSUPERVISOR-RESERVE"
	// ownerHeader asks only the peer that has this sticky session.
	ownerHeader = "Sticky-Session"
	// originHeader says who is calling. The first release neither sends nor reads it.
	originHeader = "Request-Origin"

	reserveTimeout = 2 * time.Second
	// shunTime is how long a peer that did not answer goes to the end of the line.
	shunTime         = 3 * time.Second
	maxIdlePeerConns = 128
)

// A Peer is the same gate on another member that is ready.
type Peer struct {
	// Key is the same for as long as connections to it stay good.
	Key  string
	Dial func(ctx context.Context) (net.Conn, error)
}

// SetPeers says where an HTTP gate passes the requests that its app cannot take.
func (g *Gate) SetPeers(peers []Peer) {
	if g.http != nil {
		g.http.peers.set(peers)
		g.queue.changed.Fire()
	}
}

type peers struct {
	gate *Gate

	mu   sync.Mutex
	all  []*peerPool
	turn int
}

// A peerPool keeps the idle links to one peer.
type peerPool struct {
	Peer
	pool
	silentAt time.Time // guarded by the peers' mu
}

func (p *peers) set(wanted []Peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = slices.DeleteFunc(p.all, func(peer *peerPool) bool {
		gone := !slices.ContainsFunc(wanted, func(w Peer) bool { return w.Key == peer.Key })
		if gone {
			peer.close()
		}
		return gone
	})
	for _, w := range wanted {
		if !slices.ContainsFunc(p.all, func(peer *peerPool) bool { return peer.Key == w.Key }) {
			p.all = append(p.all, &peerPool{Peer: w, pool: pool{size: maxIdlePeerConns}})
		}
	}
}

func (p *peers) any() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.all) > 0
}

// inTurn spreads requests: each starts one further along.
func (p *peers) inTurn() []*peerPool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn++
	var order, silent []*peerPool
	for i := range p.all {
		if pool := p.all[(p.turn+i)%len(p.all)]; time.Since(pool.silentAt) < shunTime {
			silent = append(silent, pool)
		} else {
			order = append(order, pool)
		}
	}
	return append(order, silent...)
}

// reserve returns a connection on which a peer has admitted the next request,
// or nil. The peer that has the request's sticky session comes first.
func (p *peers) reserve(ctx context.Context, session stickyKey, from origin) *peerConn {
	pools, owners := p.inTurn(), []string{""}
	if session != (stickyKey{}) && len(pools) > 1 {
		owners = []string{hex.EncodeToString(session[:]), ""}
	}
	for _, owner := range owners {
		for _, pool := range pools {
			if via := p.ask(ctx, pool, fields{}.with("Host", "peer").with(ownerHeader, owner).with(originHeader, from.String())); via != nil {
				return via
			}
		}
	}
	return nil
}

func (p *peers) ask(client context.Context, peer *peerPool, question fields) *peerConn {
	ctx, cancel := context.WithTimeout(client, reserveTimeout)
	defer cancel()
	for fresh := false; !fresh && ctx.Err() == nil; {
		l := peer.take()
		if fresh = l == nil; fresh {
			conn, err := p.gate.dialOut(ctx, peer.Dial)
			if err != nil {
				break
			}
			l = p.gate.newLink(conn)
		}
		switch status := askOn(ctx, l, question); status {
		case http.StatusNoContent:
			return &peerConn{l, &peer.pool}
		case http.StatusServiceUnavailable:
			peer.put(l)
			return nil
		}
		_ = l.Close()
	}
	if client.Err() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		peer.silentAt = time.Now()
	}
	return nil
}

// askOn returns 0 unless l is still good for a request.
func askOn(ctx context.Context, l *link, question fields) (status int) {
	l.whenSlow(nil)
	stop := context.AfterFunc(ctx, l.cut)
	out := output{to: l}
	out.head(question, reserveMethod, " / HTTP/1.1")
	if out.send(nil, true, nil) == nil {
		if r, err := l.readReply(nil); err == nil && r.Body == http.NoBody && !r.Close {
			status = r.StatusCode
		}
	}
	if !stop() {
		return 0
	}
	return status
}

// A peerConn carries one request to a peer.
type peerConn struct {
	link *link
	pool *pool
}
