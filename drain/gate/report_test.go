package gate

import (
	"io"
	"log/slog"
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

	config := drain.Config{Timeout: waitLimit, Observe: func(drain.Status) {}, Log: slog.New(slog.DiscardHandler)}
	life := drain.New(config, g.requests.Hook("gates", drain.Entrance))
	reports := make(chan drain.Report)
	go func() { reports <- life.Run() }()
	life.AppReady()
	life.Stop(nil)
	eventually(t, "the refusal", func() bool {
		ticket := g.requests.Admit(drain.Work{})
		if ticket != nil {
			ticket.Drop()
		}
		return ticket == nil
	})
	_ = quitter.Close()
	close(release)

	report := <-reports
	equal(t, "finished", report.Finished, 1)
	equal(t, "lost", drain.Summarize(report.Abandoned), "2 requests on "+g.address)
}
