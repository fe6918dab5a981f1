package gate

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
)

// A request is handed over in two steps on one connection: the peer is asked to
// admit it, and only then is any of it sent. So whatever fails in the first
// step may be tried elsewhere, and nothing ever is after it.
const (
	reserveMethod = "FWDSUPERVISOR-RESERVE"
	// ownerHeader asks only the peer that has this sticky session.
	ownerHeader = "Sticky-Session"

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

// A peerPool keeps the idle connections to one peer. The peers' mu guards it.
type peerPool struct {
	key       string
	transport *http.Transport
	idle      []*peerLink
	retired   bool
	silentAt  time.Time
}

// A peerLink is a connection to a peer. Its slot is idle while it is in the pool.
type peerLink struct {
	*http.ClientConn
	slot *connlimit.Slot
}

func (p *peers) dial(ctx context.Context, pool *peerPool) (*peerLink, error) {
	slot, err := p.gate.slots.Take(ctx, connlimit.Outbound)
	if err != nil {
		return nil, err
	}
	conn, err := pool.transport.NewClientConn(ctx, "http", "peer:80")
	if err != nil {
		slot.Release()
		return nil, err
	}
	return &peerLink{conn, slot}, nil
}

func (l *peerLink) Close() error {
	defer l.slot.Release()
	return l.ClientConn.Close()
}

func (p *peers) set(wanted []Peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = slices.DeleteFunc(p.all, func(pool *peerPool) bool {
		if pool.retired = !slices.ContainsFunc(wanted, func(w Peer) bool { return w.Key == pool.key }); pool.retired {
			for _, conn := range pool.idle {
				_ = conn.Close()
			}
			pool.idle = nil
		}
		return pool.retired
	})
	for _, w := range wanted {
		if !slices.ContainsFunc(p.all, func(pool *peerPool) bool { return pool.key == w.Key }) {
			transport := newTransport(w.Dial)
			transport.IdleConnTimeout = 0
			p.all = append(p.all, &peerPool{key: w.Key, transport: transport})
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
func (p *peers) reserve(ctx context.Context, session stickyKey) *peerConn {
	pools, owners := p.inTurn(), []string{""}
	if session != (stickyKey{}) && len(pools) > 1 {
		owners = []string{hex.EncodeToString(session[:]), ""}
	}
	for _, owner := range owners {
		for _, pool := range pools {
			if via := p.ask(ctx, pool, owner); via != nil {
				return via
			}
		}
	}
	return nil
}

func (p *peers) ask(client context.Context, pool *peerPool, owner string) *peerConn {
	ctx, cancel := context.WithTimeout(client, reserveTimeout)
	defer cancel()
	for fresh := false; !fresh && ctx.Err() == nil; {
		conn := p.take(pool)
		if fresh = conn == nil; fresh {
			var err error
			if conn, err = p.dial(ctx, pool); err != nil {
				break
			}
		}
		request := &http.Request{Method: reserveMethod, URL: &url.URL{Scheme: "http", Host: "peer"}, Header: http.Header{ownerHeader: {owner}}}
		reply, err := conn.RoundTrip(request.WithContext(ctx))
		if err != nil {
			_ = conn.Close()
			continue
		}
		_ = reply.Body.Close() // it has none
		via := &peerConn{conn: conn, peers: p, pool: pool}
		if reply.StatusCode == http.StatusNoContent {
			return via
		}
		via.release()
		return nil
	}
	if client.Err() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		pool.silentAt = time.Now()
	}
	return nil
}

func (p *peers) take(pool *peerPool) *peerLink {
	p.mu.Lock()
	defer p.mu.Unlock()
	for last := len(pool.idle) - 1; last >= 0; last-- {
		conn := pool.idle[last]
		pool.idle = slices.Delete(pool.idle, last, last+1)
		if conn.slot.Begin() {
			return conn
		}
	}
	return nil
}

// A peerConn carries one request to a peer.
type peerConn struct {
	conn  *peerLink
	peers *peers
	pool  *peerPool
	// whole is set once the reply has been read to its end.
	whole bool
}

func (c *peerConn) roundTrip(r *http.Request) (*http.Response, error) {
	reply, err := c.conn.RoundTrip(r)
	if err == nil && reply.StatusCode != http.StatusSwitchingProtocols {
		c.whole = reply.Body == http.NoBody
		reply.Body = peerBody{reply.Body, c}
	}
	return reply, err
}

type peerBody struct {
	io.ReadCloser
	via *peerConn
}

func (b peerBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.via.whole = err == io.EOF
	return n, err
}

// finish keeps the connection only if both request and reply went in full.
func (c *peerConn) finish(uploaded bool) {
	if c.whole && uploaded {
		c.release()
	} else {
		_ = c.conn.Close()
	}
}

func (c *peerConn) release() {
	c.peers.mu.Lock()
	defer c.peers.mu.Unlock()
	if c.pool.retired || len(c.pool.idle) >= maxIdlePeerConns || c.conn.Err() != nil {
		_ = c.conn.Close()
		return
	}
	c.pool.idle = append(c.pool.idle, c.conn)
	c.conn.slot.Idle(func() { _ = c.conn.Close() })
}
