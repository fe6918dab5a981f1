package gate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

func TestAfterASwitchTheOldAppKeepsItsRequestsAndItsActiveSessions(t *testing.T) {
	t.Parallel()
	old := startSticky(t, "old", time.Hour)
	old.servedBy("", "/?set=SID=mine")
	slow := old.sendWith("", "/slow")
	eventually(t, "the slow request alone", func() bool { return old.served.Load() == 2 && old.requests.Len() == 1 })

	fresh := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "new") }))
	defer fresh.Close()
	var requests, sessions drain.Ledger
	old.Switch(Backend{Upstream: fresh.Listener.Addr().String(), Requests: &requests, Sessions: &sessions, Sticky: NewSticky("SID", time.Hour, &sessions, &requests)})
	old.requests.Refuse()
	for cookie, want := range map[string]string{"SID=mine": "old", "SID=foreign": "new", "": "new"} {
		equal(t, "app for "+cookie, old.servedBy(cookie, "/"), want)
	}
	equal(t, "the old app's requests", old.requests.Len(), 1)
	close(old.release)
	equal(t, "app for the slow request", text(slow.reply()), "old")
	old.config.Sticky.Close()
	equal(t, "app once the session has ended", old.servedBy("SID=mine", "/"), "new")
}

func TestAnUnhealthyAppGetsOnlyWhatNoPeerTakes(t *testing.T) {
	t.Parallel()
	a, b := startSticky(t, "a", time.Hour), startSticky(t, "b", time.Hour)
	a.SetPeers([]Peer{b.peer})
	a.SetAppHealthy(false)
	equal(t, "server", a.servedBy("", "/"), "b")
	b.SetAppHealthy(false)
	equal(t, "server when the peer is unhealthy too", a.servedBy("", "/"), "a")
}
