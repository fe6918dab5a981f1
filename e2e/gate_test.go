package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// An echoSocket is a WebSocket to the test app.
type echoSocket struct {
	t    *testing.T
	conn *websocket.Conn
}

func dialEcho(t *testing.T, url string) echoSocket {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), url+"/echo", nil)
	must(t, err)
	socket := echoSocket{t, conn}
	t.Cleanup(socket.close)
	must(t, socket.echo())
	return socket
}

func (s echoSocket) echo() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), waitLimit)
	defer cancel()
	if err := s.conn.Write(ctx, websocket.MessageText, []byte("hello")); err != nil {
		return err
	}
	_, _, err := s.conn.Read(ctx)
	return err
}

func (s echoSocket) close() { _ = s.conn.CloseNow() }

// keepAlive opens one connection, and returns it with a function that makes a request on it.
func keepAlive(t *testing.T, addr string) (net.Conn, func() (code int, closing bool)) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	replies := bufio.NewReader(conn)
	return conn, func() (int, bool) {
		t.Helper()
		_, err := fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: app\r\n\r\n")
		must(t, err)
		response, err := http.ReadResponse(replies, nil)
		must(t, err)
		_, err = io.Copy(io.Discard, response.Body)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode, response.Close
	}
}

func TestGateFinishesOldRequestsAndTurnsNewOnesAway(t *testing.T) {
	t.Parallel()
	s, url := startGated(t, spec{})
	sent := s.holdRequests(url+"/hold/slow", 3)
	s.signal(syscall.SIGTERM)
	contains(t, "status", s.waitHook("gates").WaitingFor.Text, "3 requests", ":"+portOf(url))

	refused := get(t, url)
	equal(t, "new request", refused.code, http.StatusServiceUnavailable)
	equal(t, "has Retry-After", refused.header.Get("Retry-After") != "", true)
	equal(t, "app signalled", s.noted("app got SIGTERM"), false)
	s.release("slow")
	equal(t, "requests completed", sent.completed(), 3)
	s.wantExit(0)
	equal(t, "finished", s.report().Finished, 3)
}

func TestGateRefusesUntilTheAppIsReady(t *testing.T) {
	long(t)
	on, gate, upstream := newStage(t), freeAddr(t), freeAddr(t)
	s := prepare(t, spec{
		stage: on, app: serve("-listen", upstream),
		flags: []string{"--gate", gate + "=" + upstream, "--ready-url", "http://" + upstream + "/hold/warm-up"},
	})
	s.launch()
	s.waitNoted("warm-up began")
	equal(t, "state", s.status().State, "starting")
	equal(t, "request", get(t, "http://"+gate).code, http.StatusServiceUnavailable)
	s.cli("health").wantExit(1)

	s.release("warm-up")
	s.waitState("running")
	equal(t, "request", get(t, "http://"+gate).code, http.StatusOK)
}

func TestKeepAliveConnectionsAreNeitherCutNorWaitedFor(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{yaml: "hooks: [{name: A, pre-suspend: {exec: [TESTAPP, hold, announce]}}]"})
	_, busy := keepAlive(t, strings.TrimPrefix(url, "http://"))
	_, idle := keepAlive(t, strings.TrimPrefix(url, "http://"))
	equal(t, "status and close while running", fmt.Sprint(busy()), "200 false")
	equal(t, "status and close while running", fmt.Sprint(idle()), "200 false")

	drain := s.cli("drain")
	s.waitNoted("announce began")
	equal(t, "status and close in pre-suspend", fmt.Sprint(busy()), "200 true")
	s.release("announce")
	drain.wantExit(0)
	equal(t, "status and close when suspended", fmt.Sprint(idle()), "503 true")
}

func TestGatePassStaysOpenAndUncounted(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{flags: []string{"--gate-pass", "/hold/coordinator"}})
	s.cli("drain").wantExit(0)
	equal(t, "other path", get(t, url+"/hold/other").code, http.StatusServiceUnavailable)

	sent := send(t, url+"/hold/coordinator", 1)
	s.waitNoted("coordinator began")
	equal(t, "requests counted", s.status().Active.Requests, 0)
	s.release("coordinator")
	equal(t, "requests completed", sent.completed(), 1)
}

func TestIdleWebSocketStarvesNeitherHookNorTransaction(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{flags: []string{"--timeout", "12s"}, yaml: heldHooks("queue")})
	socket, tx := dialEcho(t, url), s.begin()
	s.signal(syscall.SIGTERM)
	s.waitNoted("queue began")
	must(t, socket.echo())
	s.release("queue")

	s.waitHook("transactions")
	must(t, socket.echo())
	equal(t, "app signalled", s.noted("app got SIGTERM"), false)
	s.call("tx/commit", object{"tx": tx})
	_, _, err := socket.conn.Read(bounded(t))
	equal(t, "close code", websocket.CloseStatus(err), websocket.StatusGoingAway)
	s.wantExit(0)
}

func TestATCPConnectionThatOutlastsItsWaitIsCut(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		flags []string
		code  int
		lost  map[string]int
	}{
		"by default it is abandoned":  {[]string{"--timeout", "2s"}, 124, map[string]int{"TCP connection": 1}},
		"--session-timeout allows it": {[]string{"--session-timeout", "100ms"}, 0, map[string]int{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate, upstream := freeAddr(t), freeAddr(t)
			s := start(t, spec{app: serve("-listen", upstream), flags: append(c.flags, "--gate", "tcp://"+gate+"="+upstream)})
			dialEcho(t, "http://"+gate)
			s.signal(syscall.SIGTERM)
			s.wantExit(c.code)
			equal(t, "abandoned", s.report().lost(), c.lost)
		})
	}
}

func TestTCPConnectionIsServedUntilItEnds(t *testing.T) {
	long(t)
	gate, upstream := freeAddr(t), freeAddr(t)
	s := start(t, spec{app: serve("-listen", upstream), flags: []string{"--gate", "tcp://" + gate + "=" + upstream, "--timeout", "-1"}})
	conn, request := keepAlive(t, gate)
	equal(t, "status and close while running", fmt.Sprint(request()), "200 false")
	s.signal(syscall.SIGTERM)
	contains(t, "status", s.waitHook("sessions").WaitingFor.Text, "1 TCP connection")

	equal(t, "new connection is turned away", get(t, "http://"+gate).err != nil, true)
	equal(t, "status and close while stopping", fmt.Sprint(request()), "200 false")
	must(t, conn.Close())
	s.wantExit(0)
}
