package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// Kubernetes keeps only the end of a longer termination log, which is no JSON.
const (
	terminationLog    = "termination-log"
	maxTerminationLog = 4 << 10
)

// Write writes in place, as the path may be a mount such as Kubernetes'
// termination log.
func (r *Report) Write(path string) error {
	if path == "" {
		return nil
	}
	encoded, err := json.MarshalIndent(r, "", "  ")
	if filepath.Base(path) == terminationLog {
		for few := 62; err == nil && len(encoded) >= maxTerminationLog && few >= 0; few = few/2 - 1 {
			encoded, err = json.Marshal(r.condensed(few))
		}
	}
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(encoded, '\n'), 0o644)
}

// ForPeer fits into a frame. The member's own log has all.
func (r Report) ForPeer() Report {
	r.Abandoned, r.Unsettled = drain.Condense(r.Abandoned, MaxLogged), r.Unsettled.condensed(MaxLogged)
	return r
}

// condensed names the first few of each list, and counts the rest.
func (r *Report) condensed(few int) Report {
	short := *r
	short.Abandoned = drain.Condense(r.Abandoned, few)
	short.Unsettled = r.Unsettled.condensed(few)
	short.Hooks = slices.Clone(r.Hooks)
	if len(short.Hooks) > few {
		short.Hooks = slices.DeleteFunc(short.Hooks, func(h drain.HookReport) bool { return h.Result == drain.OK })
		short.Hooks = short.Hooks[:min(len(short.Hooks), few)]
	}
	for i := range short.Hooks {
		short.Hooks[i].Error = fmt.Sprintf("%.200s", short.Hooks[i].Error)
	}
	short.Notes = nil
	for _, note := range r.Notes[:min(len(r.Notes), few)] {
		short.Notes = append(short.Notes, fmt.Sprintf("%.200s", note))
	}
	short.Notes = append(short.Notes, "shortened to fit a termination log; the supervisor's log has more")
	return short
}

func (u Unsettled) condensed(few int) Unsettled {
	for _, list := range []*[]Doubt{&u.InDoubt, &u.Heuristic, &u.Expired} {
		if len(*list) <= few {
			continue
		}
		rest := Doubt{ID: "and more"}
		for _, doubt := range (*list)[few:] {
			rest.Count += max(doubt.Count, 1)
		}
		*list = append(slices.Clip((*list)[:few]), rest)
	}
	return u
}
