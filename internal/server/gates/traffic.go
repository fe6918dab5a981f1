package gates

import (
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/metrics"
)

// observer returns gate.Config.Served, which is nil if nobody is looking.
func (s *Set) observer(name string, requests *metrics.Requests) func(*gate.Record) {
	if requests == nil && s.AccessLog == nil {
		return nil
	}
	return func(r *gate.Record) {
		if requests != nil {
			requests.Count(r.Status, r.Took)
		}
		if s.AccessLog != nil {
			s.AccessLog.Add(name, r)
		}
	}
}

// Traffic is for a scrape.
func (s *Set) Traffic() (all []metrics.Gate) {
	for _, g := range s.all {
		all = append(all, metrics.Gate{Name: g.Spec.Listen, Connections: g.Connections(), ExpiredHolds: g.Expired(), Requests: g.requests})
	}
	return all
}
