package gate

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// A stickyMember's app answers with its name, and sets the cookie in ?set=.
type stickyMember struct {
	*member
	active, late drain.Ledger
	release      chan struct{} // of requests for /slow
}

func startSticky(t *testing.T, name string, idle time.Duration) *stickyMember {
	m := &stickyMember{release: make(chan struct{})}
	m.member = startMember(t, Config{Sticky: NewSticky("SID", idle, &m.active, &m.late)}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-m.release
		}
		w.Header()["Set-Cookie"] = r.URL.Query()["set"]
		_, _ = io.WriteString(w, name)
	})
	t.Cleanup(m.config.Sticky.Close)
	return m
}

func (r *rig) sendWith(cookie, target string) rawClient {
	return r.dial().send("GET " + target + " HTTP/1.1\r\nHost: shop\r\nCookie: " + cookie + "\r\n\r\n")
}

func (r *rig) servedBy(cookie, target string) string { return text(r.sendWith(cookie, target).reply()) }

func (m *stickyMember) drainTo(peers ...Peer) {
	m.SetPeers(peers)
	m.requests.Refuse()
	m.active.Refuse()
}

func TestADrainKeepsOnlyTheSessionsThatBeganHere(t *testing.T) {
	t.Parallel()
	a, b := startSticky(t, "a", time.Hour), startSticky(t, "b", time.Hour)
	a.servedBy("", "/?set=SID=mine&set=theme=dark")
	a.servedBy("SID=foreign", "/")
	equal(t, "sessions", a.active.Len(), 1)
	a.drainTo(b.peer)
	for cookie, want := range map[string]string{"theme=dark; SID=mine": "a", "SID=foreign": "b", "theme=mine": "b", "": "b"} {
		equal(t, "server for "+cookie, a.servedBy(cookie, "/"), want)
	}
	a.servedBy("", "/?set=SID=new")
	equal(t, "server for a session that a peer began", a.servedBy("SID=new", "/"), "b")

	a.config.Sticky.Close()
	equal(t, "sessions after Close", a.active.Len(), 0)
	equal(t, "server after Close", a.servedBy("SID=mine", "/"), "b")
}

func TestASessionFollowsItsCookie(t *testing.T) {
	t.Parallel()
	for _, logout := range []string{"SID=", "SID=x%3BMax-Age=0", "SID=x%3BExpires=Thu,+01+Jan+1970+00:00:10+GMT"} {
		a, b := startSticky(t, "a", time.Hour), startSticky(t, "b", time.Hour)
		a.servedBy("", "/?set=SID=guest")
		a.drainTo(b.peer)
		a.servedBy("SID=guest", "/?set=SID=user")
		equal(t, "sessions after a login", a.active.Len(), 1)
		equal(t, "servers", a.servedBy("SID=user", "/")+a.servedBy("SID=guest", "/"), "ab")
		a.servedBy("SID=user", "/?set="+logout)
		equal(t, "sessions after "+logout, a.active.Len(), 0)
	}
}

func TestASessionEndsWhenIdleAndNeverDuringARequest(t *testing.T) {
	t.Parallel()
	const idle = 50 * time.Millisecond
	a, b := startSticky(t, "a", idle), startSticky(t, "b", idle)
	a.servedBy("", "/?set=SID=busy")
	eventually(t, "the session to go idle", func() bool { return a.active.Len() == 0 })
	slow := a.sendWith("SID=busy", "/slow")
	eventually(t, "a request to revive it", func() bool { return a.active.Len() == 1 })
	a.servedBy("", "/?set=SID=brief")
	eventually(t, "a younger session to go idle", func() bool { return a.active.Len() == 1 })

	a.drainTo(b.peer)
	equal(t, "server of the busy session", a.servedBy("SID=busy", "/"), "a")
	began := time.Now()
	close(a.release)
	equal(t, "the slow reply", text(slow.reply()), "a")
	eventually(t, "it to go idle", func() bool { return a.active.Len() == 0 })
	equal(t, "idle for the whole time", time.Since(began) >= idle, true)
	equal(t, "server of an idle session", a.servedBy("SID=busy", "/"), "b")
}

func TestAStickyRequestInADrainIsCountedApart(t *testing.T) {
	t.Parallel()
	a := startSticky(t, "a", time.Hour)
	a.servedBy("", "/?set=SID=mine")
	a.awaitTickets(0, 0)
	a.drainTo()
	slow := a.sendWith("SID=mine", "/slow")
	eventually(t, "the request", func() bool { return a.late.Len() == 1 })
	equal(t, "ordinary requests", a.requests.Len(), 0)
	a.config.Sticky.Close()
	close(a.release)
	equal(t, "reply after its session was closed", text(slow.reply()), "a")
}

func TestHandOverPrefersThePeerThatHasTheSession(t *testing.T) {
	t.Parallel()
	a, b, c := startSticky(t, "a", time.Hour), startSticky(t, "b", time.Hour), startSticky(t, "c", time.Hour)
	a.drainTo(b.peer, c.peer)
	owner := a.servedBy("", "/?set=SID=cart")
	for range 4 {
		equal(t, "server", a.servedBy("SID=cart", "/"), owner)
	}
	c.requests.Refuse()
	equal(t, "servers once the owner drains", owner+a.servedBy("SID=cart", "/"), "cb")
}
