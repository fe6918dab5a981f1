package roster

// Disk is what is wrong with the disk of a member's raft log. Gossip carries
// the number, so new values go at the end.
type Disk uint8

// The conditions of a disk.
const (
	DiskOK Disk = iota
	DiskSlow
	DiskStalled
	DiskFull
	DiskFailing
)

// Works tells whether the member can stand behind a vote.
func (d Disk) Works() bool { return d <= DiskSlow }

func (d Disk) String() string {
	return [...]string{"ok", "slow", "stalled", "full", "failing"}[min(d, DiskFailing)]
}
