package membership

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// A probe is patient, unless a leaving voter has only moments to spare.
	patientProbe = 3 * time.Second
	hastyProbe   = 400 * time.Millisecond
	// promotionLag bounds the time from a probe to the promotion that rests on it.
	promotionLag = 250 * time.Millisecond
	// silentFor is how long a server that missed a probe is not asked again, so
	// that a leave of several steps pays for the timeout once.
	silentFor     = 200 * time.Millisecond
	changeTimeout = 5 * time.Second
	// maxLag is how many entries behind a server may be and get a vote.
	maxLag        = 256
	firstRetry    = 10 * time.Millisecond
	longestRetry  = time.Second
	leaveInterval = 2 * time.Millisecond
)

var errUnsettled = errors.New("the voters are not as wanted, and no step is safe yet")

// A reconciler is a leader's memory between steps.
type reconciler struct {
	*Cluster
	caughtUp bool
	silent   map[string]time.Time
}

// reconcile brings raft's configuration in line with gossip and the log, for as
// long as this member leads. It sleeps while they agree.
func (c *Cluster) reconcile(ctx context.Context) {
	h := reconciler{Cluster: c, silent: map[string]time.Time{}}
	for pauses := wait.Backoff(firstRetry, longestRetry); ; {
		_, changed := c.config.Members()
		var retry <-chan time.Time
		if c.config.Consensus.Leader() == c.id {
			if stepped, err := h.step(ctx); err != nil {
				c.config.Log.Debug("cannot change the voters now", "error", err)
				retry = time.After(pauses.NextBackOff())
			} else if pauses.Reset(); stepped && ctx.Err() == nil {
				continue
			}
		}
		select {
		case <-c.config.Consensus.LeaderChanged():
			h.caughtUp = false
		case <-changed:
			pauses.Reset()
		case <-c.view.changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (h *reconciler) step(ctx context.Context) (stepped bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if !h.caughtUp {
		// A new leader may still be applying the past.
		err := h.config.Consensus.Apply(ctx, roster.CatchUp, "")
		h.caughtUp = err == nil
		return true, err
	}
	members, changed := h.config.Members()
	raftServers := h.raftServers(members)
	change, id := h.nextListener(raftServers)
	if change == 0 {
		// Probing is for when something would change if all were well.
		if change, _ = nextChange(raftServers); change == 0 {
			return false, nil
		}
		if !h.probe(ctx, raftServers, changed) {
			return true, nil
		}
		if change, id = nextChange(raftServers); change == 0 {
			return false, errUnsettled
		}
	}
	if err := h.config.Consensus.Apply(ctx, change, id); err != nil {
		return false, err
	}
	if what := map[roster.Change]string{roster.Promote: "gave a vote", roster.Demote: "took back a vote", roster.HandOver: "handed over the leadership"}[change]; what != "" {
		log := h.config.Log.With("member", h.nameOf(id))
		if disk := h.Disks()[id]; disk != roster.DiskOK {
			log = log.With("disk", disk.String())
		}
		log.Info(what)
	}
	return true, nil
}

// raftServers assumes that every server is reachable and caught up.
func (h *reconciler) raftServers(members []roster.Member) []raftServer {
	var raftServers []raftServer
	disks := h.Disks()
	for _, server := range h.config.Consensus.Servers() {
		s := raftServer{id: server.ID, disk: disks[server.ID], voter: server.Voter, leader: server.ID == h.id, reachable: true, caughtUp: true}
		for _, m := range members {
			// A renamed member has an old entry too.
			if m.ID == s.id && s.state != roster.Alive {
				s.weight, s.state = m.Weight, m.State
			}
		}
		raftServers = append(raftServers, s)
	}
	return raftServers
}

// nextListener adds a member that gossip shows, or removes a non-voter that has
// gone from both gossip and the log.
func (h *reconciler) nextListener(raftServers []raftServer) (roster.Change, string) {
	own, live := h.view.snapshot()
	for _, s := range raftServers {
		if _, heard := live[s.id]; !heard && !s.voter && s.state != roster.Alive {
			return roster.Remove, s.id
		}
		delete(live, s.id)
	}
	for id, metadata := range live {
		if metadata.Cluster == own.Cluster && own.Cluster != "" {
			return roster.Add, id
		}
	}
	return 0, ""
}

// probe returns false if the members have changed meanwhile: one that has just
// left must not be given a vote.
func (h *reconciler) probe(ctx context.Context, raftServers []raftServer, changed <-chan struct{}) bool {
	timeout := patientProbe
	if slices.ContainsFunc(raftServers, func(s raftServer) bool { return s.voter && s.state == roster.Left }) {
		timeout = hastyProbe
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx, stop := wait.Until(ctx, changed, context.Canceled)
	defer stop()
	var probes sync.WaitGroup
	var asked []*raftServer
	for i := range raftServers {
		s := &raftServers[i]
		if s.leader {
			continue
		}
		s.reachable, s.caughtUp = false, false
		if (s.voter || s.state == roster.Alive) && time.Since(h.silent[s.id]) > silentFor {
			asked = append(asked, s)
			probes.Go(func() {
				lag, err := h.config.Consensus.Probe(ctx, s.id)
				s.reachable, s.caughtUp = err == nil, err == nil && lag <= maxLag
			})
		}
	}
	probes.Wait()
	if wait.Closed(changed) {
		return false
	}
	for _, s := range asked {
		if delete(h.silent, s.id); !s.reachable {
			h.silent[s.id] = time.Now()
		}
	}
	return true
}

// GiveUpVote waits, once the log has recorded that this member left, until the
// leader has taken its vote. The last member keeps it, and so does one that
// finds no successor before ctx ends.
func (c *Cluster) GiveUpVote(ctx context.Context) error {
	// A leader that probed this member just before it left may yet promote it.
	mayBePromoted := c.config.Consensus.ProbedAt().Add(promotionLag)
	for {
		voters := c.voters()
		members, _ := c.config.Members()
		survivors := slices.ContainsFunc(members, func(m roster.Member) bool { return m.State == roster.Alive })
		switch {
		case !slices.Contains(voters, roster.Server{ID: c.id, Voter: true}):
			if time.Now().After(mayBePromoted) || ctx.Err() != nil {
				return nil
			}
		case len(voters) == 1 && (!survivors || ctx.Err() != nil):
			c.config.Log.Info("this member keeps the last vote: the cluster needs its data folder to start again")
			return nil
		case ctx.Err() != nil:
			return errors.New("left, but still counts as a voter: no majority could be reached to take the vote")
		}
		wait.Sleep(ctx, leaveInterval)
	}
}
