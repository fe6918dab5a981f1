package rollout

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/cluster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

const (
	// Channel is where ServePeer is reached on the peer port.
	Channel        = "restart"
	updateInterval = 200 * time.Millisecond
	// updateTimeout is how long a member may say nothing of its restart.
	updateTimeout = 15 * time.Second
)

// An update is what a member says while it restarts. The last has a Report.
type update struct {
	Progress string         `json:"progress,omitempty"`
	Report   *report.Report `json:"report,omitempty"`
}

// RestartCluster restarts each server of this service in turn, this one last.
// If the caller goes, so does the rest of the round.
func (r *Rollout) RestartCluster(ctx context.Context, self *cluster.Member, request Request) (report.Report, error) {
	if text := self.JoinWait(); text != "" {
		return report.Report{}, wire.Errorf(wire.Unavailable, "this member is %s", text)
	}
	if r.rolling.Swap(true) {
		return report.Report{}, wire.Errorf(wire.Conflict, "this member is already restarting the cluster")
	}
	defer r.rolling.Store(false)
	defer r.Progress.Clear(progress.Restart)
	members, _ := self.Members()
	total, began, servers := r.View.EmptyReport(), time.Now(), restartOrder(members, self)
	for i, server := range servers {
		if total.Error != "" || ctx.Err() != nil {
			total.Members = append(total.Members, report.MemberReport{Name: server.Name, Result: drain.Skipped})
			continue
		}
		heading := fmt.Sprintf("restarting %s (%d of %d)", server.Name, i+1, len(servers))
		r.Log.Info(heading)
		show := func(text string) { r.Progress.Set(progress.Restart, len(servers)-i, heading+text) }
		if show(""); self.IsSelf(server) {
			total.AddMember(server.Name, orFailure(r.Restart(ctx, request, true)))
		} else {
			total.AddMember(server.Name, orFailure(restartPeer(ctx, self, server, request, show)))
		}
	}
	total.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return total, nil
}

type identity interface {
	IsSelf(roster.Member) bool
	SameService(roster.Member) bool
}

func restartOrder(members []roster.Member, self identity) []roster.Member {
	var others, own []roster.Member
	for _, m := range members {
		switch {
		case m.State != roster.Alive || m.Locator || m.Status == roster.Stopping || m.Status == roster.Standby || !self.SameService(m):
		case self.IsSelf(m):
			own = append(own, m)
		default:
			others = append(others, m)
		}
	}
	return append(others, own...)
}

func orFailure(result report.Report, err error) report.Report {
	if err != nil {
		return report.Report{ExitCode: report.ExitAbandoned, Error: err.Error()}
	}
	return result
}

func restartPeer(ctx context.Context, self *cluster.Member, server roster.Member, request Request, show func(string)) (report.Report, error) {
	conn, err := self.Dial(ctx, server, Channel)
	if err != nil {
		return report.Report{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	last := ""
	for err = peer.WriteJSON(conn, request); err == nil; {
		var u update
		_ = conn.SetReadDeadline(time.Now().Add(updateTimeout))
		if err = peer.ReadJSON(conn, &u); u.Report != nil {
			return *u.Report, nil
		} else if err == nil {
			last = u.Progress
			show(": " + last)
		}
	}
	return report.Report{}, fmt.Errorf("its supervisor went away, last heard of as %q: %w", last, err)
}

// ServePeer restarts this server for the member that restarts the cluster.
func (r *Rollout) ServePeer(conn net.Conn) {
	defer conn.Close()
	var request Request
	_ = conn.SetReadDeadline(time.Now().Add(updateTimeout))
	if peer.ReadJSON(conn, &request) != nil || !wait.Closed(r.Shared.Done()) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan report.Report, 1)
	go func() { done <- orFailure(r.Restart(ctx, request, true)) }()
	for {
		var u update
		select {
		case result := <-done:
			// A frame is bounded, and the member's own log has them all.
			result.Unsettled, result.Abandoned = report.Unsettled{}, drain.Condense(result.Abandoned, report.MaxLogged)
			u.Report = &result
		case <-time.After(updateInterval):
			status := r.View.Status()
			if u.Progress = string(status.State); status.WaitingFor != nil {
				u.Progress = status.WaitingFor.Text
			}
		}
		if peer.WriteJSON(conn, u) != nil || u.Report != nil {
			return
		}
	}
}
