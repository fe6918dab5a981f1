package console

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// PrintMembers lists the members, and says whose loss would stop the cluster.
func PrintMembers(out io.Writer, members []report.Member) {
	if len(members) == 0 {
		fmt.Fprintln(out, "no member is known yet: `fwdsupervisor status` says what this one waits for")
		return
	}
	t := newTable(out)
	t.row("NAME", "STATE", "STATUS", "ROLE", "VOTE", "WEIGHT", "ADDRESS", "APP VERSION", "SERVICE", "SUPERVISOR", "CONDITION")
	var critical []string
	led, votes, short := false, false, false
	for _, m := range members {
		vote := "-"
		if m.Leader {
			vote, led = "leader", true
		} else if m.Voter {
			vote = "voter"
		}
		role := m.Role
		if m.Live {
			role = "live in " + m.Group
		} else if m.Group != "" && m.State == roster.Alive {
			role = "backup in " + m.Group
		}
		condition := m.Condition
		if m.Reason != "" {
			condition += ": " + m.Reason
		}
		votes = votes || m.Voter
		t.row(m.Name, m.State, cmp.Or(m.Status, "-"), role, vote, m.Weight, cmp.Or(m.Address, "-"), cmp.Or(m.AppVersion, "-"), cmp.Or(m.Service, "-"), cmp.Or(m.Version, "-"), cmp.Or(condition, "-"))
		if m.Critical {
			critical = append(critical, printable(m.Name))
			short = short || m.State != roster.Alive || m.Disk != "" && m.Disk != roster.DiskSlow.String()
		}
	}
	t.print()
	split := printRotation(out, members)
	for _, m := range members {
		if m.Disk != "" {
			fmt.Fprintf(out, "the disk of %s is %s\n", printable(m.Name), printable(m.Disk))
		}
	}
	switch {
	case members[0].Address == "" && len(members) == 1:
		fmt.Fprintln(out, "this server is in no cluster")
	case split:
		fmt.Fprintln(out, "members that do not accept each other's secret cannot connect again")
	case !votes:
		fmt.Fprintln(out, "no member votes: the cluster goes on for as long as its database does")
	case !led:
		fmt.Fprintln(out, "no leader is known, so this list may be out of date")
	case short:
		fmt.Fprintln(out, "too few voters are listed as alive with a disk that works")
	case len(critical) > 0:
		fmt.Fprintf(out, "the loss of %s would stop the cluster\n", strings.Join(critical, " or of "))
	default:
		fmt.Fprintln(out, "the cluster survives the loss of any one member")
	}
}
