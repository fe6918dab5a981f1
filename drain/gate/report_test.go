package gate

import (
	"io"
	"net/http"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

func TestTheReportTellsFinishedFromLost(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	g := startHTTP(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-release
		if r.URL.Path == "/truncated" {
			flush(w, "half")
		}
		if r.URL.Path != "/fine" {
			panic(http.ErrAbortHandler)
		}
	})
	g.dial().get("/fine")
	g.dial().get("/unanswered")
	g.dial().get("/truncated")
	quitter := g.dial().send("POST /upload HTTP/1.1\r\nHost: shop\r\nContent-Length: 9\r\n\r\nhalf")
	g.awaitTickets(4, 0)

	stop := g.beginStop()
	_ = quitter.Close()
	g.awaitTickets(4, 0) // the app has not let go of the upload
	close(release)

	report := stop()
	equal(t, "finished", report.Finished, 1)
	equal(t, "lost", drain.Summarize(report.Abandoned), "2 requests on "+g.address)
}
