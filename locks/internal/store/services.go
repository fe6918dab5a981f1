package store

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// The machine knows nothing of services, and cannot be taught: a member that
// does not know them applies the same log, and must come to the same state. So
// the proposer words its commands such that the machine's rules for one app
// give the right answer for several. The callers hold mu.

// qualified is an app version as the log has it. No service has a slash.
func qualified(service, version string) string {
	if service == "" {
		return version
	}
	return service + "/" + version
}

func (p *proposer) members() []roster.Member {
	members := p.machine.Members()
	for i, m := range members {
		members[i].AppVersion = strings.TrimPrefix(m.AppVersion, qualified(m.Service, ""))
	}
	return members
}

// joiningProfile accepts the versions that other services now have. Those are
// qualified, so this lets in no other version of the member's own service.
func (l *lease) joiningProfile(own roster.Profile) roster.Profile {
	accepts := slices.Clone(own.Accepts)
	if own.Service != "" {
		accepts = append(accepts, own.AppVersion) // of servers that have no service
		for _, version := range own.Accepts {
			accepts = append(accepts, qualified(own.Service, version))
		}
	}
	for _, m := range l.members() {
		if m.State == roster.Alive && m.Service != "" && (!own.SameService(m.Profile) || slices.Contains(own.Accepts, m.AppVersion)) {
			accepts = append(accepts, qualified(m.Service, m.AppVersion))
		}
	}
	slices.Sort(accepts)
	own.AppVersion, own.Accepts = qualified(own.Service, own.AppVersion), slices.Compact(accepts)
	return own
}

// unqualify has a refusal show the versions as the user gave them.
func (l *lease) unqualify(refusal machine.Result) error {
	own, text := l.Profile, refusal.Err.Error()
	other, _ := l.machine.Member(refusal.Value)
	for _, service := range []string{own.Service, other.Service} {
		if service != "" {
			text = strings.ReplaceAll(text, strings.TrimSuffix(strconv.Quote(qualified(service, "")), `"`), `"`)
		}
	}
	return wire.Errorf(wire.Conflict, "%s", text)
}

// countReady counts the other servers that are ready: those that can take this
// one's work, and those of other services.
func (l *lease) countReady() (same, foreign int) {
	for _, m := range l.machine.Members() {
		switch {
		case m.Status != roster.Ready || m.Locator || m.Name == l.config.Member:
		case l.Profile.SameService(m.Profile):
			same++
		default:
			foreign++
		}
	}
	return same, foreign
}

// checkYield counts again at the yield's own place in the log, since another
// service's server may have become ready on the way and been counted. The
// member has not stopped serving yet, so such a yield is just taken back.
func (l *lease) checkYield(err error, minReady int) error {
	same, _ := l.countReady()
	switch {
	case l.Profile.Service == "", err != nil && wire.AsError(err).Code != wire.Conflict:
		return err
	case err == nil && (same >= minReady || l.status != roster.Ready):
		return nil
	case err == nil:
		l.later(l.sendStatus)
	}
	return wire.Errorf(wire.Conflict, "--min-ready is %d, and the other servers of %s that are ready number %d", minReady, l.Profile.Service, same)
}
