package gate

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func TestAWebSocketIsASession(t *testing.T) {
	t.Parallel()
	g := startHTTP(t, Config{Spec: Spec{H2C: true}, PassPaths: []string{"/pass"}}, func(w http.ResponseWriter, r *http.Request) {
		conn := websocket.NetConn(context.Background(), must(websocket.Accept(w, r, nil)), websocket.MessageText)
		_, _ = io.Copy(conn, conn)
		_ = conn.Close()
	})
	g.SetLeaving(true)
	dial := func(path string) *websocket.Conn {
		conn, _, err := websocket.Dial(t.Context(), g.url+path, nil)
		equal(t, "dial", err, nil)
		t.Cleanup(func() { _ = conn.CloseNow() })
		return conn
	}
	echoes := func(conn *websocket.Conn) bool {
		_ = conn.Write(t.Context(), websocket.MessageText, []byte("hi"))
		_, got, _ := conn.Read(t.Context())
		return string(got) == "hi"
	}
	counted, brief, passed := dial("/"), dial("/"), dial("/pass")
	g.awaitTickets(0, 2)
	g.requests.Refuse()
	equal(t, "close", brief.Close(websocket.StatusNormalClosure, ""), nil)
	g.awaitTickets(0, 1)
	equal(t, "served during a drain", echoes(counted), true)
	g.CloseSessions(g.config.Sessions)
	equal(t, "served after CloseSessions", echoes(counted), false)
	equal(t, "passed one served", echoes(passed), true)
	g.Close(context.Background())
	equal(t, "served after Close", echoes(passed), false)
}

func TestAnUpgradeKeepsEarlyBytes(t *testing.T) {
	t.Parallel()
	g := startRaw(t, Config{}, func(conn *net.TCPConn) {
		input := bufio.NewReader(conn)
		must(http.ReadRequest(input))
		_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, input)
	})
	c := g.dial().send("GET / HTTP/1.1\r\nHost: shop\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nearly ")
	equal(t, "status", c.reply().StatusCode, http.StatusSwitchingProtocols)
	_ = c.send("late").CloseWrite()
	equal(t, "echo", c.rest(), "early late")
	g.awaitTickets(0, 0)
}

func TestAnEventStreamIsASessionEvenIfNobodyReadsIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, h2c bool) {
		ended := make(chan struct{})
		g := startHTTP(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
			defer close(ended)
			w.Header().Set("Content-Type", "Text/Event-Stream; charset=utf-8")
			for r.Context().Err() == nil {
				flush(w, strings.Repeat("data: x\n\n", 4096))
			}
		})
		reply := must(g.client(h2c).Get(g.url))
		g.awaitTickets(0, 1)
		g.CloseSessions(g.config.Sessions)
		g.awaitTickets(0, 0)
		<-ended
		if _, err := io.Copy(io.Discard, reply.Body); err == nil {
			t.Error("a stream that was cut looks complete")
		}
	})
}

func TestTCPKeepsHalfCloseThroughADrain(t *testing.T) {
	t.Parallel()
	g := startRaw(t, Config{Spec: Spec{Scheme: "tcp"}}, func(conn *net.TCPConn) {
		_, _ = conn.Write(first(io.ReadAll(conn)))
	})
	talker, idler := g.dial().send("one "), g.dial()
	g.awaitTickets(0, 2)
	g.requests.Refuse()
	equal(t, "a new connection", g.dial().rest(), "")
	_ = talker.send("two").CloseWrite()
	equal(t, "echo", talker.rest(), "one two")
	g.awaitTickets(0, 1)
	g.CloseSessions(g.config.Sessions)
	equal(t, "a cut connection", idler.rest(), "")
}

func TestAPassedTCPGateStaysOpenUntilClose(t *testing.T) {
	t.Parallel()
	g := startRaw(t, Config{Spec: Spec{Scheme: "tcp"}, PassAll: true}, func(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) })
	g.SetAppReady(false)
	c := g.dial()
	g.CloseSessions(g.config.Sessions)
	equal(t, "echo", must(c.send("hi\n").input.ReadString('\n')), "hi\n")
	g.awaitTickets(0, 0)
	g.Close(context.Background())
	equal(t, "after Close", c.rest(), "")
}
