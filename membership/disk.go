package membership

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// announceDisk tells the others of this member's disk by gossip, which needs
// neither that disk nor a leader.
func (c *Cluster) announceDisk(ctx context.Context) {
	for {
		select {
		case <-c.config.Consensus.DiskChanged():
			disk := c.config.Consensus.Disk()
			c.announce(func(metadata *metadata) { metadata.Disk = disk })
			wait.Wake(c.view.changed)
		case <-ctx.Done():
			return
		}
	}
}

// Disks is what the members in gossip say of their disks, by id. One of the
// first release says nothing, which reads as roster.DiskOK.
func (c *Cluster) Disks() map[string]roster.Disk {
	own, live := c.view.snapshot()
	disks := map[string]roster.Disk{c.id: own.Disk}
	for id, metadata := range live {
		disks[id] = metadata.Disk
	}
	return disks
}

func (c *Cluster) logDisk(other metadata) {
	if other.Disk == roster.DiskOK {
		c.config.Log.Info("a member's disk works again", "member", other.Name)
	} else {
		c.config.Log.Warn("a member's disk is "+other.Disk.String(), "member", other.Name)
	}
}
