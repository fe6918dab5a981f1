package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/cluster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// A round goes through the servers of this service, this one last.
type round struct {
	*Rollout
	self *cluster.Member
	// wait is the round's name among those that a status shows.
	wait    string
	servers []roster.Member
	// notes are those of each server's latest report, by name.
	notes map[string][]string
	total report.Report
}

func (r *Rollout) inRound(self *cluster.Member, wait string, do func(*round)) (report.Report, error) {
	if text := self.JoinWait(); text != "" {
		return report.Report{}, wire.Errorf(wire.Unavailable, "this member is %s", text)
	}
	if r.rolling.Swap(true) {
		return report.Report{}, wire.Errorf(wire.Conflict, "this member is already restarting the cluster, or deploying to it")
	}
	defer r.rolling.Store(false)
	defer r.Progress.Clear(wait)
	members, _ := self.Members()
	began, round := time.Now(), &round{Rollout: r, self: self, wait: wait, notes: map[string][]string{}, total: r.View.EmptyReport()}
	round.servers, round.total.Missing = roundOrder(members, self)
	for _, missing := range round.total.Missing {
		round.total.Notes = append(round.total.Notes, fmt.Sprintf("%s is missing (%s), and was left out", missing.Name, missing.State))
	}
	do(round)
	notes := slices.Concat(slices.Collect(maps.Values(round.notes))...)
	for _, note := range []string{noteNotLasting, notePinned} {
		if slices.Contains(notes, note) {
			round.total.Notes = append(round.total.Notes, note)
		}
	}
	round.total.Complete(began, round.total.Refused)
	return round.total, nil
}

type identity interface {
	IsSelf(roster.Member) bool
	SameService(roster.Member) bool
}

func roundOrder(members []roster.Member, self identity) (servers []roster.Member, missing []report.Missing) {
	var own []roster.Member
	for _, m := range members {
		switch {
		case m.Locator || !self.SameService(m) || m.Status == roster.Removed:
		case m.State != roster.Alive:
			missing = append(missing, report.Missing{Name: m.Name, State: string(m.State)})
		case m.Status == roster.Stopping:
			missing = append(missing, report.Missing{Name: m.Name, State: string(m.Status)})
		case self.IsSelf(m):
			own = append(own, m)
		default:
			servers = append(servers, m)
		}
	}
	return append(servers, own...), missing
}

// forward stops at the first server that fails, or when the caller has gone.
func (r *round) forward(ctx context.Context, do func(i int) report.Report) {
	for i, server := range r.servers {
		if r.total.Error != "" || ctx.Err() != nil {
			r.total.Members = append(r.total.Members, report.MemberReport{Name: server.Name, Result: drain.Skipped})
		} else {
			r.total.AddMember(server.Name, do(i))
		}
	}
}

// ask has the server at i carry request out, through local if that is this one.
func ask[R any](ctx context.Context, r *round, i int, doing, channel string, request R, local func(context.Context, R) (report.Report, error)) (result report.Report) {
	server := r.servers[i]
	defer func() { r.notes[server.Name] = result.Notes }()
	heading := fmt.Sprintf("%s %s (%d of %d)", doing, server.Name, i+1, len(r.servers))
	r.Log.Info(heading)
	show := func(text string) { r.Progress.Set(r.wait, len(r.servers)-i, heading+text) }
	if show(""); r.self.IsSelf(server) {
		return orFailure(local(ctx, request))
	}
	return orFailure(askPeer(ctx, r.self, server, channel, request, show))
}

// RestartCluster restarts each server in turn.
func (r *Rollout) RestartCluster(ctx context.Context, self *cluster.Member, request Request) (report.Report, error) {
	return r.inRound(self, progress.Restart, func(round *round) {
		round.servers = slices.DeleteFunc(round.servers, func(m roster.Member) bool { return m.Status == roster.Standby })
		round.forward(ctx, func(i int) report.Report {
			return ask(ctx, round, i, "restarting", RestartChannel, request, r.restartAsMember)
		})
	})
}

// DeployCluster deploys to each server in turn. After a failure it rolls back those that
// it has changed, even if the caller has gone by then.
func (r *Rollout) DeployCluster(ctx context.Context, self *cluster.Member, a Assignment) (report.Report, error) {
	return r.inRound(self, progress.Deploy, func(round *round) {
		var deployed []*report.Deploy // by server
		round.forward(ctx, func(i int) report.Report {
			one := ask(ctx, round, i, "deploying to", DeployChannel, a, r.Deploy)
			one.Deploy = cmp.Or(one.Deploy, new(report.Deploy)) // it has refused, or gone away
			deployed = append(deployed, one.Deploy)
			return one
		})
		if round.total.Error == "" || ctx.Err() != nil {
			return
		}
		undo := Assignment{Undo: true}
		undo.Request, undo.VerifyFor = a.Request, new(wire.Duration)
		for i, one := range slices.Backward(deployed) {
			switch name := round.servers[i].Name; {
			case !one.Live:
			case !one.Changed:
				round.total.Notes = append(round.total.Notes, name+" was not rolled back: its new app has the same command and folder as its old one")
			default:
				round.total.AddUndo(i, ask(r.lifetime, round, i, "rolling back", DeployChannel, undo, r.Deploy))
			}
		}
	})
}
