package rollout

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/cluster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

const (
	// RestartChannel and DeployChannel are where ServeRestart and ServeDeploy are reached on the peer port.
	RestartChannel = "restart"
	DeployChannel  = "deploy"

	updateInterval = 200 * time.Millisecond
	// updateTimeout is how long a member may say nothing of its progress.
	updateTimeout = 15 * time.Second
)

// An update is what a member says while it is at work. The last has a Report.
type update struct {
	Progress string         `json:"progress,omitempty"`
	Report   *report.Report `json:"report,omitempty"`
	// Refusal is why the Report has failed, if that has a code.
	Refusal *wire.Error `json:"refusal,omitempty"`
}

func askPeer(ctx context.Context, self *cluster.Member, server roster.Member, channel string, request any, show func(string)) (report.Report, error) {
	conn, err := self.Dial(ctx, server, channel)
	if err != nil {
		return report.Report{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	last := ""
	for err = peer.WriteJSON(conn, request); err == nil; {
		var u update
		_ = conn.SetReadDeadline(time.Now().Add(updateTimeout))
		if err = peer.ReadJSON(conn, &u); u.Refusal != nil {
			return report.Report{}, u.Refusal
		} else if u.Report != nil {
			return *u.Report, nil
		} else if err == nil {
			last = u.Progress
			show(": " + last)
		}
	}
	return report.Report{}, fmt.Errorf("its supervisor went away, last heard of as %q: %w", last, err)
}

// ServeRestart restarts this server for the member that restarts the cluster.
func (r *Rollout) ServeRestart(conn net.Conn) { servePeer(r, conn, r.restartAsMember) }

// ServeDeploy is the same for a deploy.
func (r *Rollout) ServeDeploy(conn net.Conn) { servePeer(r, conn, r.Deploy) }

func (r *Rollout) restartAsMember(ctx context.Context, request Request) (report.Report, error) {
	return r.Restart(ctx, request, true)
}

func servePeer[R any](r *Rollout, conn net.Conn, do func(context.Context, R) (report.Report, error)) {
	defer conn.Close()
	var request R
	_ = conn.SetReadDeadline(time.Now().Add(updateTimeout))
	if peer.ReadJSON(conn, &request) != nil || !wait.Closed(r.Shared.Done()) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan update, 1)
	go func() {
		result, err := do(ctx, request)
		done <- update{Report: new(orFailure(result, err).ForPeer()), Refusal: refusalOf(err)}
	}()
	for {
		var u update
		select {
		case u = <-done:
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

func orFailure(result report.Report, err error) report.Report {
	if err != nil {
		return report.Report{ExitCode: report.ExitAbandoned, Error: err.Error()}
	}
	return result
}
