package node

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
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

func (n *node) servePage(context.Context) error {
	s := n.Settings
	return n.serveHTTP("--ui", n.page, ui.Handler(ui.Config{Token: s.UIToken, Hosts: s.UIHosts, State: n.pageState}))
}

func (n *node) pageState() any {
	state := pageState{Status: n.status(), Members: n.members(), Timeline: n.life.Timeline(), Contended: []any{}}
	state.Timeline.Abandoned = drain.Condense(state.Timeline.Abandoned, pageRows)
	for _, list := range []*[]Doubt{&state.Status.InDoubt, &state.Status.Heuristic, &state.Status.Expired} {
		if extra := len(*list) - pageRows; extra > 0 {
			*list = append((*list)[:pageRows], Doubt{ID: "and more", Count: extra})
		}
	}
	if n.unopened() == nil {
		state.Contended = n.store.Contended(pageRows)
	}
	return state
}
