// Package serving decides when a server may run its app and take work. Rules.Step
// decides, with no clock and no I/O, and a Controller acts.
package serving

import (
	"cmp"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// steadyAfter is how long an app must have been ready for its crash to be
	// the first in a row.
	steadyAfter = time.Minute
)

// Rules are the settings that a step depends on.
type Rules struct {
	Lease              time.Duration
	WarmStandby        bool
	RestartOnFailure   bool
	RestartLimit       int
	ServeWithoutQuorum bool
}

// State is what is known of a server's right to act. Its lease is its place in a
// cluster, or its standby lock.
type State struct {
	// Joined says that it has had a lease.
	Joined bool
	// Deadline is when the guard kills the app. Zero is never.
	Deadline time.Time
	// Rejoining says that it has lost the quorum with nothing to lose.
	Rejoining bool
	// AwaitsQuorum says that it takes no work meanwhile.
	AwaitsQuorum bool
	// ResumeWithQuorum says that only the loss of the quorum keeps it drained.
	ResumeWithQuorum bool
	// Backup says that it is in a standby group, and is not the live member.
	Backup bool
	// Fenced, once set, is final.
	Fenced error
	// Refusal says why the cluster will not have it, and Failure what first went
	// wrong in the supervisor itself.
	Refusal, Failure error
	// Crashes counts the app's exits in a row, and Backoff is the pause after the last.
	Crashes, LastExitCode int
	Backoff               time.Duration
	// NextStart is zero except during that pause.
	NextStart time.Time

	pauses            backoff.ExponentialBackOff
	reviewedRejoining bool
	restartsDrained   bool
}

// MayServe is false while something other than a drain keeps the server suspended.
func (s State) MayServe() bool { return !s.AwaitsQuorum && !s.Backup }

// An Event is one of the types below.
type Event any

// The events.
type (
	// LeaseRenewed brings a lease that began at Since.
	LeaseRenewed struct{ Since time.Time }
	// QuorumLost is the lapse of a lease that the member will ask for again.
	QuorumLost struct{}
	// Fenced is the final loss of the lease.
	Fenced struct {
		Why error
		At  time.Time
	}
	// Refused is the cluster's final no.
	Refused struct{ Why error }
	// Failed is an error of the supervisor's own.
	Failed struct{ Why error }
	// BecameLive ends a backup's wait.
	BecameLive struct{}
	// DrainAsked and ResumeAsked are the user's word on whether to take work.
	DrainAsked  struct{}
	ResumeAsked struct{}
	// Restarting says whether the old app is being stopped for one that stays drained.
	Restarting struct{ Drained bool }
	// AppExited is an exit that no stop or restart has asked for.
	AppExited struct {
		Code     int
		ReadyFor time.Duration
	}
	// BackingOff begins the pause after a crash, and with the zero time ends it.
	BackingOff struct{ Until time.Time }
	// Deployed says that the crashes were another release's.
	Deployed struct{}
	// Review follows ScheduleReview. Undrained says that the server is neither
	// drained nor standing by.
	Review struct{ Undrained bool }
)

// An Action is what a step asks for. Its details are in the new State.
type Action string

// The lease's events may come on any goroutine, the life cycle's included, so
// they ask only for the first three, which do not block.
const (
	RefuseWork     Action = "refuse work"
	SetDeadline    Action = "set the deadline"
	ScheduleReview Action = "schedule a review"

	StopFenced       Action = "stop the app with no drain"
	StopRefused      Action = "stop, refused by the cluster"
	ReportNoQuorum   Action = "report that there is no quorum"
	ReportQuorumBack Action = "report that the quorum is back"
	Drain            Action = "drain"
	Resume           Action = "resume"

	Restart     Action = "restart after the back-off"
	StopWithApp Action = "stop, since the app has"
	GiveUp      Action = "stop, since the app keeps failing"
)

// Step returns the state after event, and what must be done, in order.
func (r Rules) Step(s State, event Event) (State, []Action) {
	var actions []Action
	switch e := event.(type) {
	case LeaseRenewed:
		s.Joined = true
		actions = s.setLease(r, e.Since.Add(roster.KillAfter(r.Lease)), false)
	case QuorumLost:
		actions = s.setLease(r, time.Time{}, true)
	case Fenced:
		actions = s.fence(e.Why, e.At.Add(roster.KillAfter(r.Lease)-roster.LapseAfter(r.Lease)))
	case Refused:
		s.Refusal, actions = e.Why, []Action{ScheduleReview}
	case Failed:
		s.Failure = cmp.Or(s.Failure, e.Why)
	case BecameLive:
		s.Backup = false
	case DrainAsked:
		s.ResumeWithQuorum = false
	case ResumeAsked:
		s.ResumeWithQuorum = s.AwaitsQuorum
	case Restarting:
		s.restartsDrained = e.Drained
	case AppExited:
		actions = []Action{s.countExit(r, e)}
	case BackingOff:
		s.NextStart = e.Until
	case Deployed:
		s.Crashes = 0
	case Review:
		actions = s.review(r, e.Undrained && !s.restartsDrained)
	}
	return s, actions
}

func (s *State) setLease(r Rules, deadline time.Time, rejoining bool) []Action {
	if s.Fenced != nil {
		return nil
	}
	actions := []Action{SetDeadline}
	if rejoining != s.Rejoining {
		actions = append(actions, ScheduleReview)
	}
	s.Deadline, s.Rejoining, s.AwaitsQuorum = deadline, rejoining, rejoining && !r.ServeWithoutQuorum
	return actions
}

// fence leaves the app no longer than a lapse would. The guard sees to that,
// whatever becomes of this process.
func (s *State) fence(why error, deadline time.Time) []Action {
	s.Fenced = cmp.Or(s.Fenced, why)
	if s.Deadline.IsZero() || deadline.Before(s.Deadline) {
		s.Deadline = deadline
	}
	return []Action{RefuseWork, SetDeadline, ScheduleReview}
}

func (s *State) review(r Rules, undrained bool) (actions []Action) {
	switch {
	case s.Fenced != nil:
		return []Action{StopFenced}
	case s.Refusal != nil && s.Failure == nil:
		return []Action{StopRefused}
	case s.Rejoining == s.reviewedRejoining:
	case s.Rejoining:
		// One that was started suspended, as a warm backup is, must go on taking its app's hooks.
		if actions = []Action{ReportNoQuorum}; undrained && s.AwaitsQuorum {
			s.ResumeWithQuorum, actions = true, append(actions, Drain)
		}
	default:
		if actions = []Action{ReportQuorumBack}; s.ResumeWithQuorum && (!r.WarmStandby || !s.Backup) {
			actions = append(actions, Resume)
		}
		s.ResumeWithQuorum = false
	}
	s.reviewedRejoining = s.Rejoining
	return actions
}

func (s *State) countExit(r Rules, e AppExited) Action {
	if s.Crashes == 0 || e.ReadyFor >= steadyAfter {
		s.Crashes, s.pauses = 0, *wait.Backoff(firstBackoff, longestBackoff)
	}
	s.Crashes, s.LastExitCode = s.Crashes+1, e.Code
	switch {
	case !r.RestartOnFailure || e.Code == 0:
		return StopWithApp
	case s.Crashes > r.RestartLimit:
		return GiveUp
	}
	s.Backoff = s.pauses.NextBackOff()
	return Restart
}
