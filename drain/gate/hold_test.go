package gate

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

func echoBody(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(first(io.ReadAll(r.Body))) }

func (r *rig) beginRestart() *rig {
	r.SetHolding(true)
	r.SetAppReady(false)
	return r
}

func (r *rig) endRestart() {
	r.SetAppReady(true)
	r.SetHolding(false)
}

func (r *rig) awaitHeld(n int) {
	r.t.Helper()
	eventually(r.t, "the held work", func() bool { return r.Held() == n })
}

func TestRequestsAreHeldUpToTheLimit(t *testing.T) {
	t.Parallel()
	g := startHTTP(t, Config{HoldLimit: 2, HoldTimeout: 2 * waitLimit}, echoBody).beginRestart()
	one, two := g.dial().post("one"), g.dial().post("two")
	g.awaitHeld(2)
	g.awaitTickets(0, 0)
	equal(t, "one too many", g.dial().post("three").reply().StatusCode, http.StatusServiceUnavailable)
	g.endRestart()
	equal(t, "replies", text(one.reply())+" "+text(two.reply()), "one two")
	g.awaitHeld(0)
}

func TestAHeldRequestIsRefusedAtTheTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 100 * time.Millisecond
	g := startDrained(t, Config{HoldLimit: 1, HoldTimeout: timeout}).beginRestart()
	began := time.Now()
	reply := g.dial().post("order").reply()
	equal(t, "status", reply.StatusCode, http.StatusServiceUnavailable)
	equal(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
	equal(t, "held for the whole time", time.Since(began) >= timeout, true)
}

func TestAHoldEndsEarly(t *testing.T) {
	t.Parallel()
	peer := startMember(t, Config{}, hello).peer
	for name, c := range map[string]struct {
		event func(*rig)
		want  int
	}{
		"the restart is given up": {func(g *rig) { g.SetHolding(false) }, http.StatusServiceUnavailable},
		"the gate closes":         {func(g *rig) { g.Close(t.Context()) }, http.StatusServiceUnavailable},
		"a peer becomes ready":    {func(g *rig) { g.SetPeers([]Peer{peer}) }, http.StatusOK},
	} {
		g := startDrained(t, Config{HoldLimit: 1, HoldTimeout: 2 * waitLimit}).beginRestart()
		client := g.dial().post("order")
		g.awaitHeld(1)
		c.event(g)
		equal(t, name, client.reply().StatusCode, c.want)
	}
}

func TestAHeldRequestAsksAPeerAgain(t *testing.T) {
	t.Parallel()
	b := startMember(t, Config{}, hello)
	b.SetAppReady(false)
	g := startDrained(t, Config{HoldLimit: 1, HoldTimeout: 2 * waitLimit}, b.peer).beginRestart()
	client := g.dial().post("order")
	eventually(t, "the peer to refuse", func() bool {
		g.http.peers.all[0].mu.Lock()
		defer g.http.peers.all[0].mu.Unlock()
		return len(g.http.peers.all[0].idle) == 1
	})
	b.SetAppReady(true)
	equal(t, "reply", text(client.reply()), "hello")
}

func TestAClientThatLeavesGivesUpItsPlace(t *testing.T) {
	t.Parallel()
	g := startDrained(t, Config{HoldLimit: 1, HoldTimeout: 2 * waitLimit}).beginRestart()
	client := g.dial().get("/")
	g.awaitHeld(1)
	_ = client.Close()
	g.awaitHeld(0)
}

func TestTCPConnectionsAreHeldWithinBothBounds(t *testing.T) {
	t.Parallel()
	start := func(timeout time.Duration) *rig {
		config := Config{Spec: Spec{Scheme: "tcp"}, HoldLimit: 1, HoldTimeout: timeout}
		return startRaw(t, config, func(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }).beginRestart()
	}
	g := start(2 * waitLimit)
	held := g.dial().send("early")
	_ = held.CloseWrite()
	g.awaitHeld(1)
	equal(t, "one too many", g.dial().rest(), "")
	g.endRestart()
	equal(t, "echo", held.rest(), "early")

	const timeout = 100 * time.Millisecond
	g, began := start(timeout), time.Now()
	equal(t, "past the timeout", g.dial().rest(), "")
	equal(t, "held for the whole time", time.Since(began) >= timeout, true)
}
