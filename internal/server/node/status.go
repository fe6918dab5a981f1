package node

import (
	"os"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Status is the reply to GET /v1/status.
type Status struct {
	drain.Status
	Ready   bool   `json:"ready"`
	Name    string `json:"name"`
	Version string `json:"version"`
	PID     int    `json:"pid"`
	// AppPID is 0 while there is no app.
	AppPID int    `json:"app_pid"`
	Active Active `json:"active"`
	// LeaseLeft is how long the app may live if no renewal comes. A single
	// server has none, unless it has a standby file.
	LeaseLeft *wire.Duration `json:"lease_left,omitempty"`
	// ClusterVersion says which commands and formats a cluster's members use.
	ClusterVersion int `json:"cluster_version,omitempty"`
	Unsettled
}

// Active counts the work under way.
type Active struct {
	Requests     int `json:"requests"`
	Sessions     int `json:"sessions"`
	Transactions int `json:"transactions"`
	// Held waits at a gate for the app to restart; HandedOver is served by a peer.
	Held       int `json:"held"`
	HandedOver int `json:"handed_over"`
}

// Unsettled lists the transactions that need somebody's attention.
type Unsettled struct {
	InDoubt   []Doubt `json:"in_doubt"`
	Heuristic []Doubt `json:"heuristic"`
	Expired   []Doubt `json:"expired"`
}

// A Doubt is one transaction, or with Count all that the probe named ID sees.
type Doubt struct {
	ID     string        `json:"id"`
	Owner  string        `json:"owner,omitempty"`
	Member string        `json:"member,omitempty"`
	Age    wire.Duration `json:"age,omitempty"`
	Count  int           `json:"count,omitempty"`
	// Error says why the probe's count is not known.
	Error string `json:"error,omitempty"`
}

func (n *node) status() Status {
	s := Status{
		Status:  n.life.Status(),
		Name:    n.name(),
		Version: n.Version,
		PID:     os.Getpid(),
		Active: Active{
			Requests:     n.requests.Len() + n.stickyRequests.Len(),
			Sessions:     n.sessions.Len(),
			Transactions: n.transactions.Len(),
			HandedOver:   n.handedOver.Len() + n.handedOverSessions.Len(),
		},
		Unsettled: n.unsettled(),
	}
	s.Ready = s.State == drain.Running
	for _, g := range n.gates {
		s.Active.Held += g.Held()
	}
	if n.clustered() || n.Settings.StandbyFile != "" {
		s.LeaseLeft = new(wire.Duration(n.lease.left()))
	}
	if n.clustered() {
		s.ClusterVersion = n.store.Version()
	}
	if text := n.joinObstacle(); text != "" && s.WaitingFor == nil {
		s.WaitingFor = &drain.Waiting{Hook: "cluster", Count: 1, Text: text}
	}
	if s.WaitingFor == nil {
		s.WaitingFor = n.waits.current()
	}
	if tree := n.app.current(); tree != nil && !isClosed(tree.Empty()) {
		s.AppPID = tree.PID()
	}
	return s
}

func (n *node) unsettled() Unsettled {
	u := Unsettled{InDoubt: []Doubt{}, Heuristic: []Doubt{}, Expired: []Doubt{}}
	lists := map[string]*[]Doubt{"in-doubt": &u.InDoubt, "heuristic": &u.Heuristic, "expired": &u.Expired}
	if n.unopened() != nil {
		return u
	}
	txs, _ := n.store.Unsettled()
	for _, tx := range txs {
		list := lists[tx.State]
		*list = append(*list, Doubt{ID: tx.ID, Owner: tx.Owner, Member: tx.Member, Age: tx.Age})
	}
	for _, poll := range n.doubtPolls {
		if doubt, ok := poll.doubt(); ok {
			u.InDoubt = append(u.InDoubt, doubt)
		}
	}
	return u
}

// observe passes the life cycle's news on to listeners and to systemd.
func (n *node) observe(status drain.Status) {
	if w := status.WaitingFor; w != nil {
		n.events.Publish("progress", status)
		n.notifier.Status(string(status.State) + ": " + w.Text)
		return
	}
	if !isClosed(n.started) {
		close(n.started)
	}
	if status.State == drain.Running || status.State == drain.Suspended {
		n.holding.end()
	}
	n.publishStatus()
	n.events.Publish("state", status)
	n.notifier.Status(string(status.State))
}
