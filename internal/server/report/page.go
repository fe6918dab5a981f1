package report

import (
	"context"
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
	Work      WorkPage     `json:"work"`
	MayCancel bool         `json:"may_cancel"`
}

// Page serves --ui.
func (v *View) Page(cancel func(ctx context.Context, id string) (Work, error)) http.Handler {
	config := ui.Config{Token: func() string { return v.Settings.Now().UIToken }, Hosts: v.Settings.UIHosts, State: v.pageState}
	if v.Settings.UICancel {
		config.Cancel = func(ctx context.Context, id string) error { _, err := cancel(ctx, id); return err }
	}
	return ui.Handler(config)
}

func (v *View) pageState() any {
	page := pageState{Status: v.Status(), Members: v.Members(), Timeline: v.Apps.Live().Life.Timeline(), Contended: []any{}}
	page.Work, _ = v.Work(pageRows, "") // only a cursor can be wrong
	page.MayCancel = v.Settings.UICancel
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
