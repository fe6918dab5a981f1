package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAStoppingMemberHandsOverAndAwaitsThoseRequestsLast(t *testing.T) {
	c := newCluster(t)
	c.secret = newSecret(t)
	a, b := c.gatedServer("a", slowStart), c.gatedServer("b", ":")
	c.found(a.member, b.member)
	a.waitReady("a b")

	a.cli("drain").wantExit(0)
	handed := b.holdRequests(a.url+"/hold/order", 3)
	a.waitElsewhere(elsewhere{HandedOver: 3})
	a.signal(syscall.SIGTERM)
	equal(t, "requests waited for", a.waitHook("handed-over requests").WaitingFor.Count, 3)
	equal(t, "the app has gone", c.noted("a exited"), true)
	b.waitSees(a.member, "left")
	if conn, err := net.Dial("tcp", a.addr); err == nil {
		_ = conn.Close()
		t.Error("the gate still listens")
	}
	c.release("order")
	equal(t, "requests completed", handed.completed(), 3)
	equal(t, "finished", a.report().Finished, 3)
	a.wantExit(0)

	a.begin()
	c.waitNoted("start-up began")
	a.waitReady("b")
	a.await("the starting gate to hand over", func() bool { return get(t, a.url).body == "done" })

	lost := b.holdRequests(a.url+"/hold/endless", 1)
	a.cli("stop", "--timeout", "1s").wantExit(124)
	equal(t, "abandoned", a.report().lost(), map[string]int{"handed-over request": 1})
	equal(t, "requests completed", lost.completed(), 0)
}

// frontFor is a member whose gate leads to a server of the test's own.
func (c *cluster) frontFor(name string, app http.HandlerFunc, flags ...string) gated {
	backend, gate := httptest.NewServer(app), freeAddr(c.t)
	c.t.Cleanup(backend.Close)
	return gated{c.server(name, append(flags, "--gate", gate+"="+backend.Listener.Addr().String())...), gate, "http://" + gate}
}

func TestAStopServesAStickySessionUntilItIsIdle(t *testing.T) {
	c := newCluster(t, "--sticky-cookie", "SID", "--sticky-idle", "2s", "--timeout", "1m")
	app := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "SID", Value: "secret-of-" + name})
			_, _ = io.WriteString(w, name)
		}
	}
	a, b := c.frontFor("a", app("a")), c.frontFor("b", app("b"))
	c.found(a.member, b.member)
	a.waitReady("a b")
	var lastUsed time.Time
	inSession := func() string {
		request := ok(http.NewRequest(http.MethodGet, a.url, nil))(t)
		request.Header.Set("Cookie", "SID=secret-of-a")
		request.Close, lastUsed = true, time.Now()
		response := ok(http.DefaultClient.Do(request))(t)
		defer response.Body.Close()
		return string(ok(io.ReadAll(response.Body))(t))
	}
	equal(t, "server", inSession(), "a")

	a.signal(syscall.SIGTERM)
	contains(t, "the wait", a.waitHook("sessions").WaitingFor.Text, "1 HTTP session")
	equal(t, "server of a new client", get(t, a.url).body, "b")
	throughout(t, 2500*time.Millisecond, "the session stays", func() bool { return inSession() == "a" })
	a.wantExit(0)
	notBefore(t, "the exit", lastUsed, 2*time.Second)
	equal(t, "the cookie is in the log", strings.Contains(a.stderr(), "secret-of"), false)
}
