package roster

import "time"

// A cluster's version says which commands, formats and peer protocol its members
// use. It is in the log, and rises once all of them understand a later one.
const (
	// FirstVersion is that of a cluster that has never raised it.
	FirstVersion = 1
	// LatestVersion is the highest that this program understands.
	LatestVersion = 2
)

// An old member that has gone may be restarting as it was. It holds the version
// back for so many leases.
const (
	leasesAfterLeave   = 3
	leasesAfterFailure = 60
)

// Understands is the highest cluster version that the member can take part in.
func (p Profile) Understands() int { return max(p.MaxVersion, FirstVersion) }

// An Upgrade decides when a cluster may go to LatestVersion.
type Upgrade struct {
	Lease time.Duration
	gone  map[string]time.Time // when each old member was first seen to have gone
}

// Outdated names the members that keep the cluster from it.
func (u *Upgrade) Outdated(members []Member, now time.Time) (names []string) {
	gone := map[string]time.Time{}
	for _, m := range members {
		if m.Understands() >= LatestVersion {
			continue
		}
		if m.State != Alive {
			since, known := u.gone[m.Name]
			if !known {
				since = now
			}
			gone[m.Name] = since
			absence := map[State]time.Duration{Left: leasesAfterLeave * u.Lease, Failed: leasesAfterFailure * u.Lease}[m.State]
			if now.Sub(since) >= absence {
				continue
			}
		}
		names = append(names, m.Name)
	}
	u.gone = gone
	return names
}
