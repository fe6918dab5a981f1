package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Gate is one gate at one moment.
type Gate struct {
	Name                      string
	Connections, ExpiredHolds int
	// Requests is nil for a TCP gate.
	Requests *Requests
}

// Requests counts those of one gate.
type Requests struct {
	byClass   [5]prometheus.Counter
	durations prometheus.Histogram
}

// NewRequests starts each class at 0, so that its first rise shows.
func NewRequests(gate string) *Requests {
	r := &Requests{durations: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:        prefix + "request_duration_seconds",
		Help:        "From a request's arrival to the end of its reply, or to the head of a long-lived one.",
		ConstLabels: prometheus.Labels{"gate": gate},
		Buckets:     []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
	})}
	for i := range r.byClass {
		r.byClass[i] = prometheus.NewCounter(prometheus.CounterOpts{
			Name:        prefix + "requests_total",
			Help:        "Requests that have ended, by the class of their status.",
			ConstLabels: prometheus.Labels{"gate": gate, "class": strconv.Itoa(i+1) + "xx"},
		})
	}
	return r
}

// Count takes no lock and allocates nothing. A status of no class is a server's error.
func (r *Requests) Count(status int, took time.Duration) {
	if status < 100 || status > 599 {
		status = 500
	}
	r.byClass[status/100-1].Inc()
	r.durations.Observe(took.Seconds())
}

func collectGates(w writer, gates []Gate) {
	connections, expired := map[string]float64{}, map[string]float64{}
	for _, g := range gates {
		connections[g.Name], expired[g.Name] = float64(g.Connections), float64(g.ExpiredHolds)
		if g.Requests != nil {
			w <- g.Requests.durations
			for _, class := range g.Requests.byClass {
				w <- class
			}
		}
	}
	w.by(gauge, "connections", "Open connections of clients.", "gate", connections)
	w.by(counter, "holds_expired_total", "Requests and connections that were held for all of the hold timeout.", "gate", expired)
}
