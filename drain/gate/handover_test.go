package gate

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

// A member is a gate that takes connections from its peers too.
type member struct {
	*rig
	peer          Peer
	dials, served atomic.Int64
}

func startMember(t *testing.T, config Config, handler http.HandlerFunc) *member {
	m := new(member)
	m.rig = startHTTP(t, config, func(w http.ResponseWriter, r *http.Request) {
		m.served.Add(1)
		handler(w, r)
	})
	m.peer = fakePeer(t, func(conn net.Conn) { m.dials.Add(1); m.ServePeer(conn) })
	return m
}

func fakePeer(t *testing.T, serve func(net.Conn)) Peer {
	port := listen()
	t.Cleanup(func() { _ = port.Close() })
	go func() {
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			go serve(conn)
		}
	}()
	address := port.Addr().String()
	return Peer{Key: address, Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}
}

// startDrained returns a gate whose own app must see nothing.
func startDrained(t *testing.T, config Config, peers ...Peer) *rig {
	g := startHTTP(t, config, func(http.ResponseWriter, *http.Request) { t.Error("a drained app got a request") })
	g.requests.Refuse()
	g.SetPeers(peers)
	return g
}

func (r *rig) awaitHandedOver(requests, sessions int) {
	r.t.Helper()
	eventually(r.t, "the handed-over tickets", func() bool {
		return r.config.HandedOver.Len() == requests && r.config.HandedOverSessions.Len() == sessions
	})
}

func says(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }
}

func digest(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprintf(w, "%x", sha256.Sum256(first(io.ReadAll(r.Body))))
}

func noise(size int) []byte {
	body := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(body))
	return body
}

func (c rawClient) post(body string) rawClient {
	return c.send(fmt.Sprintf("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
}

func TestHandOverSpreadsRequestsOverReusedConnections(t *testing.T) {
	t.Parallel()
	b, c := startMember(t, Config{}, hello), startMember(t, Config{}, hello)
	g := startDrained(t, Config{}, b.peer, c.peer)
	client := g.dial()
	for range 20 {
		equal(t, "reply", text(client.get("/").reply()), "hello")
	}
	equal(t, "requests served", [2]int64{b.served.Load(), c.served.Load()}, [2]int64{10, 10})
	equal(t, "connections made", [2]int64{b.dials.Load(), c.dials.Load()}, [2]int64{1, 1})

	g.SetPeers([]Peer{c.peer})
	eventually(t, "the connection to a former peer to close", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.conns) == 0
	})
}

func TestOnlyAGateThatCannotServeHandsOver(t *testing.T) {
	t.Parallel()
	b, g := startMember(t, Config{}, says("peer")), startHTTP(t, Config{}, says("own"))
	g.SetPeers([]Peer{b.peer})
	equal(t, "running", text(g.dial().get("/").reply()), "own")
	g.SetLeaving(true)
	equal(t, "announcing", text(g.dial().get("/").reply()), "own")
	g.SetAppReady(false)
	equal(t, "starting", text(g.dial().get("/").reply()), "peer")
}

func TestAHandedOverRequestHoldsUpOnlyThePeersDrain(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	b := startMember(t, Config{}, func(w http.ResponseWriter, r *http.Request) { <-release; hello(w, r) })
	g := startDrained(t, Config{}, b.peer)
	client := g.dial().get("/")
	b.awaitTickets(1, 0)
	g.awaitHandedOver(1, 0)
	g.awaitTickets(0, 0)
	b.requests.Refuse()
	g.StopListening()
	close(release)
	equal(t, "reply", text(client.reply()), "hello")
	g.awaitHandedOver(0, 0)
}

func TestHandOverIsOneHop(t *testing.T) {
	t.Parallel()
	b, c := startMember(t, Config{HoldLimit: 1, HoldTimeout: 2 * waitLimit}, hello), startMember(t, Config{}, hello)
	b.SetPeers([]Peer{c.peer})
	b.SetAppReady(false)
	b.SetHolding(true)
	equal(t, "status", startDrained(t, Config{}, b.peer).dial().get("/").reply().StatusCode, http.StatusServiceUnavailable)

	// A request whose reservation has expired arrives like this one.
	conn := must(b.peer.Dial(t.Context()))
	defer conn.Close()
	unreserved := rawClient{conn.(*net.TCPConn), bufio.NewReader(conn)}
	equal(t, "status", unreserved.get("/").reply().StatusCode, http.StatusServiceUnavailable)
	equal(t, "connections to the third", c.dials.Load(), 0)
}

func TestOnlyAPeerCanReserve(t *testing.T) {
	t.Parallel()
	g := startHTTP(t, Config{}, hello)
	reply := g.dial().send(reserveMethod + " / HTTP/1.1\r\nHost: shop\r\n\r\n").reply()
	equal(t, "status", reply.StatusCode, http.StatusNotImplemented)
}

func TestAReservationEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	b := startMember(t, Config{}, hello)
	via := startDrained(t, Config{}, b.peer).http.peers.reserve(t.Context(), stickyKey{}, origin{})
	equal(t, "tickets", b.requests.Len(), 1)
	_ = via.link.Close()
	b.awaitTickets(0, 0)
}

func TestHandOverKeepsWhatTheClientSaid(t *testing.T) {
	t.Parallel()
	b := startMember(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Host, " ", r.RequestURI, " ", r.Header["X-Forwarded-For"], r.Header["X-Forwarded-Proto"])
	})
	g := startDrained(t, Config{}, b.peer)
	client := g.dialFrom(stranger)
	equal(t, "direct", text(client.get("/a%2Fb?q=;").reply()), "shop /a%2Fb?q=; [127.0.0.7] [http]")
	client.send("GET / HTTP/1.1\r\nHost: shop\r\nX-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\n\r\n")
	equal(t, "through a balancer", text(client.reply()), "shop / [192.0.2.1, 127.0.0.7] [https]")
}

func TestPeersThatDoNotAdmitAreSkippedAndTheBodyArrivesWhole(t *testing.T) {
	eachProtocol(t, func(t *testing.T, h2c bool) {
		good, refusing, leaving := startMember(t, Config{}, digest), startMember(t, Config{}, digest), startMember(t, Config{}, digest)
		refusing.requests.Refuse()
		leaving.SetLeaving(true)
		gone := Peer{Key: "gone", Dial: func(context.Context) (net.Conn, error) { return nil, errors.New("refused") }}
		dying := fakePeer(t, func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)); _ = conn.Close() })
		g := startDrained(t, Config{}, gone, refusing.peer, dying, leaving.peer, good.peer)
		client, body := g.client(h2c), noise(1<<20)
		for range 5 {
			request := must(http.NewRequest(http.MethodPost, g.url, bytes.NewReader(body)))
			request.GetBody = nil
			request.Header.Set("Expect", "100-continue")
			equal(t, "digest", text(must(client.Do(request))), fmt.Sprintf("%x", sha256.Sum256(body)))
		}
		equal(t, "served", [3]int64{good.served.Load(), refusing.served.Load(), leaving.served.Load()}, [3]int64{5, 0, 0})
	})
}

func TestAPeerThatDiesWhileIdleIsSkipped(t *testing.T) {
	t.Parallel()
	b, c := startMember(t, Config{}, says("b")), startMember(t, Config{}, says("c"))
	client := startDrained(t, Config{}, b.peer, c.peer).dial()
	equal(t, "before", text(client.post("1").reply())+text(client.post("2").reply()), "cb")
	b.Close(t.Context())
	equal(t, "after", text(client.post("3").reply())+text(client.post("4").reply()), "cc")
}

func TestASilentPeerIsGivenUpAndGoesLast(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	silent := fakePeer(t, func(conn net.Conn) { asked.Add(1); _, _ = io.Copy(io.Discard, conn); _ = conn.Close() })
	client := startDrained(t, Config{}, startMember(t, Config{}, hello).peer, silent).dial()
	for range 4 {
		equal(t, "reply", text(client.post("order").reply()), "hello")
	}
	equal(t, "times that the silent peer was asked", asked.Load(), 1)
}

func TestARequestThatMayHaveReachedAnAppIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]string{"502": "", "503": "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"} {
		var received atomic.Int64
		admitThenFail := func(conn net.Conn) {
			defer conn.Close()
			input := bufio.NewReader(conn)
			must(http.ReadRequest(input))
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			must(io.ReadAll(must(http.ReadRequest(input)).Body))
			received.Add(1)
			_, _ = io.WriteString(conn, answer)
		}
		g := startDrained(t, Config{}, fakePeer(t, admitThenFail), fakePeer(t, admitThenFail))
		equal(t, "status of a POST", fmt.Sprint(g.dial().post("order").reply().StatusCode), name)
		g.SetPeers([]Peer{fakePeer(t, admitThenFail), fakePeer(t, admitThenFail)})
		equal(t, "status of a GET", fmt.Sprint(g.dial().get("/").reply().StatusCode), name)
		equal(t, "requests received", received.Load(), 2)
	}
}

func TestHandOverStreamsBothWays(t *testing.T) {
	eachProtocol(t, func(t *testing.T, h2c bool) {
		b := startMember(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			flush(w, must(bufio.NewReaderSize(io.LimitReader(r.Body, 5), 16).ReadString('\n')))
			_, _ = io.Copy(w, r.Body)
		})
		g := startDrained(t, Config{}, b.peer)
		upload, feed := io.Pipe()
		go func() { _, _ = io.WriteString(feed, "ping\n") }()
		reply := must(g.client(h2c).Post(g.url, "", upload))
		input, body := bufio.NewReader(reply.Body), noise(8<<20)
		equal(t, "echo before the upload has ended", must(input.ReadString('\n')), "ping\n")
		go func() { _, _ = feed.Write(body); _ = feed.Close() }()
		equal(t, "the large echo is whole", bytes.Equal(must(io.ReadAll(input)), body), true)
		g.awaitHandedOver(0, 0)
	})
}

func TestAnEarlyAnswerReachesAnUploaderAndSpoilsNoLaterRequest(t *testing.T) {
	t.Parallel()
	b := startMember(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 100 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		hello(w, r)
	})
	g := startDrained(t, Config{}, b.peer)
	uploader := g.dial().send("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 99999999\r\n\r\n" + strings.Repeat("x", 1<<16))
	equal(t, "status", uploader.reply().StatusCode, http.StatusRequestEntityTooLarge)
	equal(t, "the next request", text(g.dial().post("order").reply()), "hello")
}

func TestAHandedOverWebSocketIsASessionOfItsOwnKind(t *testing.T) {
	t.Parallel()
	b := startMember(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		conn := websocket.NetConn(context.Background(), must(websocket.Accept(w, r, nil)), websocket.MessageText)
		_, _ = io.Copy(conn, conn)
		_ = conn.Close()
	})
	g := startDrained(t, Config{}, b.peer)
	conn, _, err := websocket.Dial(t.Context(), g.url, nil)
	equal(t, "dial", err, nil)
	defer func() { _ = conn.CloseNow() }()
	echoes := func() bool {
		_ = conn.Write(t.Context(), websocket.MessageText, []byte("hi"))
		_, got, _ := conn.Read(t.Context())
		return string(got) == "hi"
	}
	g.awaitHandedOver(0, 1)
	b.awaitTickets(0, 1)
	g.CloseSessions(&g.sessions)
	g.SetPeers(nil)
	equal(t, "served after the gate's own sessions were cut", echoes(), true)
	g.CloseSessions(g.config.HandedOverSessions)
	equal(t, "served after it was cut", echoes(), false)
	b.awaitTickets(0, 0)
}
