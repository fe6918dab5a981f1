package node

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	restartChannel = "restart"
	newsInterval   = 200 * time.Millisecond
	// newsTimeout is how long a member may say nothing of its restart.
	newsTimeout = 15 * time.Second
	// knownTimeout bounds the wait for a status to pass through the log.
	knownTimeout = 5 * time.Second
)

// MemberReport is one server's part in a cluster's restart.
type MemberReport struct {
	Name    string       `json:"name"`
	Result  drain.Result `json:"result"`
	Seconds float64      `json:"seconds"`
	Error   string       `json:"error,omitempty"`
}

// restartNews is what a member says while it restarts. The last has a Report.
type restartNews struct {
	Progress string  `json:"progress,omitempty"`
	Report   *Report `json:"report,omitempty"`
}

// awaitTurn returns once this server may become unready and leave enough ready.
// The cluster then already counts it as unready.
func (n *node) awaitTurn(ctx context.Context, r drainRequest, limit time.Duration) error {
	minReady := n.Settings.MinReady
	if r.MinReady != nil {
		minReady = int(*r.MinReady)
	}
	if minReady == 0 || n.life.State() != drain.Running {
		return nil
	}
	if !n.clustered() {
		return wire.Errorf(wire.Conflict, "--min-ready is %d, and this server is in no cluster", minReady)
	}
	// A member that the log does not have as ready would yield unchecked.
	n.awaitKnownReady(ctx)
	defer n.waits.clear(turnWait)
	waiting, cancel := withLimit(ctx, limit, nil)
	defer cancel()
	for {
		_, changed := n.store.Members()
		err := n.store.Yield(ctx, minReady)
		if err == nil || n.app.isStopping() {
			return nil
		} else if wire.AsError(err).Code != wire.Conflict {
			n.publishStatus() // the yield may yet be applied
			return err
		}
		n.waitFor(turnWait, "its turn: "+err.Error())
		select {
		case <-changed:
		case <-waiting.Done():
			return wire.Errorf(wire.Timeout, "its turn did not come within %s, so the server is still taking work: %v", limit, err)
		}
	}
}

// awaitKnownReady waits until the others can know that this server is ready.
func (n *node) awaitKnownReady(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, knownTimeout)
	defer cancel()
	for n.clustered() && n.life.State() == drain.Running {
		members, changed := n.store.Members()
		if slices.ContainsFunc(members, func(m roster.Member) bool { return m.Name == n.final.Name && m.Status == roster.Ready }) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// restartCluster restarts each server of this service in turn, this one last.
// If the caller goes, so does the rest of the round.
func (n *node) restartCluster(ctx context.Context, r drainRequest) (Report, error) {
	if obstacle := n.joinObstacle(); obstacle != "" {
		return Report{}, wire.Errorf(wire.Unavailable, "this member is %s", obstacle)
	}
	if n.restarts.rolling.Swap(true) {
		return Report{}, wire.Errorf(wire.Conflict, "this member is already restarting the cluster")
	}
	defer n.restarts.rolling.Store(false)
	defer n.waits.clear(restartWait)
	total, began, servers := n.emptyReport(), time.Now(), n.serversToRestart()
	for i, server := range servers {
		if total.Error != "" || ctx.Err() != nil {
			total.Members = append(total.Members, MemberReport{Name: server.Name, Result: drain.Skipped})
			continue
		}
		heading := fmt.Sprintf("restarting %s (%d of %d)", server.Name, i+1, len(servers))
		n.Log.Info(heading)
		progress := func(text string) { n.waits.set(restartWait, len(servers)-i, heading+text) }
		progress("")
		total.add(server.Name, n.restartMember(ctx, server, r, progress))
	}
	total.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return total, nil
}

func (n *node) serversToRestart() []roster.Member {
	members, _ := n.store.Members()
	var others, own []roster.Member
	for _, m := range members {
		switch {
		case m.State != roster.Alive || m.Locator || m.Status == roster.Stopping || m.Status == roster.Standby || !n.sameService(m):
		case m.Name == n.final.Name:
			own = append(own, m)
		default:
			others = append(others, m)
		}
	}
	return append(others, own...)
}

func (r *Report) add(name string, one Report) {
	member := MemberReport{Name: name, Result: drain.OK, Seconds: one.Seconds, Error: one.Error}
	if one.Error != "" {
		member.Result, r.Error = drain.Failed, fmt.Sprintf("%s did not come back: %s", name, one.Error)
	} else if one.ExitCode != 0 {
		member.Result, member.Error = drain.TimedOut, "it is back, but its stop was not clean: "+one.Summary()
	}
	r.Members = append(r.Members, member)
	r.Finished += one.Finished
	r.Abandoned = append(r.Abandoned, one.Abandoned...)
	r.ExitCode = max(r.ExitCode, one.ExitCode)
}

func (n *node) restartMember(ctx context.Context, m roster.Member, r drainRequest, progress func(string)) Report {
	restart := func() (Report, error) { return n.restartThere(ctx, m, r, progress) }
	if m.Name == n.final.Name {
		restart = func() (Report, error) { return n.restartHere(ctx, r, true) }
	}
	return orFailure(restart())
}

func orFailure(report Report, err error) Report {
	if err != nil {
		return Report{ExitCode: ExitAbandoned, Error: err.Error()}
	}
	return report
}

func (n *node) restartThere(ctx context.Context, m roster.Member, r drainRequest, progress func(string)) (Report, error) {
	conn, err := n.cluster.peers.Dial(ctx, m.ID, n.channelTo(m, restartChannel))
	if err != nil {
		return Report{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	last := ""
	for err = peer.WriteJSON(conn, r); err == nil; {
		var news restartNews
		_ = conn.SetReadDeadline(time.Now().Add(newsTimeout))
		if err = peer.ReadJSON(conn, &news); news.Report != nil {
			return *news.Report, nil
		} else if err == nil {
			last = news.Progress
			progress(": " + last)
		}
	}
	return Report{}, fmt.Errorf("its supervisor went away, last heard of as %q: %w", last, err)
}

// serveRestart restarts this server for the member that restarts the cluster.
func (n *node) serveRestart(conn net.Conn) {
	defer conn.Close()
	var request drainRequest
	_ = conn.SetReadDeadline(time.Now().Add(newsTimeout))
	if peer.ReadJSON(conn, &request) != nil || !isClosed(n.openingOver) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan Report, 1)
	go func() { done <- orFailure(n.restartHere(ctx, request, true)) }()
	for {
		var news restartNews
		select {
		case report := <-done:
			// A frame is bounded, and the member's own log has them all.
			report.Unsettled, report.Abandoned = Unsettled{}, drain.Condense(report.Abandoned, maxLogged)
			news.Report = &report
		case <-time.After(newsInterval):
			status := n.status()
			if news.Progress = string(status.State); status.WaitingFor != nil {
				news.Progress = status.WaitingFor.Text
			}
		}
		if peer.WriteJSON(conn, news) != nil || news.Report != nil {
			return
		}
	}
}
