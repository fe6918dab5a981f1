package report

import (
	"fmt"
	"net/http"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/metrics"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/ui"
)

// pageRows bounds each list on the status page.
const pageRows = 50

// pageState is all that the status page shows.
type pageState struct {
	Status    Status       `json:"status"`
	Members   []Member     `json:"members"`
	Timeline  drain.Report `json:"timeline"`
	Contended any          `json:"contended"`
}

// Page serves --ui.
func (v *View) Page() http.Handler {
	return ui.Handler(ui.Config{Token: v.Settings.UIToken, Hosts: v.Settings.UIHosts, State: v.pageState})
}

func (v *View) pageState() any {
	page := pageState{Status: v.Status(), Members: v.Members(), Timeline: v.Apps.Live().Life.Timeline(), Contended: []any{}}
	page.Timeline.Abandoned = drain.Condense(page.Timeline.Abandoned, pageRows)
	page.Status.Unsettled = page.Status.condensed(pageRows)
	if state, err := v.Shared.Get(); err == nil {
		page.Contended = state.Store.Contended(pageRows)
	}
	return page
}

// Health serves --http: probes and scrapes.
func (v *View) Health() http.Handler {
	mux := http.NewServeMux()
	// haproxy checks with OPTIONS, so any method will do.
	mux.HandleFunc("/livez", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, v.Apps.Live().Life.State())
	})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		live := v.Apps.Live()
		state := live.Life.State()
		if state == drain.Running && live.Illness() != nil {
			state = "unhealthy"
		}
		if state != drain.Running {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, state)
	})
	mux.Handle("GET /metrics", metrics.Handler(v.sample))
	return mux
}
