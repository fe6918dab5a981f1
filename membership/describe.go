package membership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// Address returns where the member id gossips, or last did.
func (c *Cluster) Address(id string) string {
	if id == c.id {
		return c.address
	}
	_, live := c.view.snapshot()
	return cmp.Or(live[id].gossip, c.config.Consensus.Identity().Peers[id].Gossip)
}

func (c *Cluster) nameOf(id string) string {
	own, live := c.view.snapshot()
	if id == c.id {
		return own.Name
	}
	return cmp.Or(live[id].Name, c.config.Consensus.Identity().Peers[id].Name, id)
}

func (c *Cluster) voters() []roster.Server {
	return slices.DeleteFunc(c.config.Consensus.Servers(), func(s roster.Server) bool { return !s.Voter })
}

// Obstacle says why this member has no leader, as a phrase to follow "waiting
// for". It is empty if it has one.
func (c *Cluster) Obstacle() string {
	if c.config.Consensus.Leader() != "" {
		return ""
	}
	own, live := c.view.snapshot()
	if own.Cluster == "" {
		c.mu.Lock()
		defer c.mu.Unlock()
		return cmp.Or(c.founding, "a cluster")
	}
	var missing []string
	voters := c.voters()
	for _, server := range voters {
		if _, heard := live[server.ID]; !heard && server.ID != c.id {
			missing = append(missing, c.nameOf(server.ID))
		}
	}
	if n := len(voters); n > 0 && n-len(missing) <= n/2 {
		return "a quorum: no word from the voters " + strings.Join(missing, ", ") +
			"; start them with their data folders, or if those are lost, see `fwdsupervisor cluster recover`"
	}
	return "a quorum of the cluster's voters to elect a leader"
}
