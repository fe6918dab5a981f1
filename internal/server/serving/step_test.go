package serving

import (
	"errors"
	"slices"
	"testing"
	"time"
)

var (
	epoch   = time.Unix(1_000_000, 0)
	errLost = errors.New("lost")
	rules   = Rules{Lease: 10 * time.Second, RestartOnFailure: true, RestartLimit: 9}
)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// A story is a server that is told of events.
type story struct {
	t     *testing.T
	rules Rules
	State
}

func (s *story) on(event Event, want ...Action) {
	s.t.Helper()
	var got []Action
	if s.State, got = s.rules.Step(s.State, event); !slices.Equal(got, want) {
		s.t.Fatalf("after %T%+[1]v: got %q, want %q", event, got, want)
	}
}

func (s *story) wantDeadline(want time.Time) {
	s.t.Helper()
	if !s.Deadline.Equal(want) {
		s.t.Fatalf("deadline = %s, want %s", s.Deadline, want)
	}
}

func joined(t *testing.T) *story {
	s := &story{t: t, rules: rules}
	s.on(LeaseRenewed{at(0)}, SetDeadline)
	return s
}

func (s *story) loseQuorum(undrained bool, want ...Action) {
	s.t.Helper()
	s.on(QuorumLost{}, SetDeadline, ScheduleReview)
	s.on(Review{undrained}, append([]Action{ReportNoQuorum}, want...)...)
}

func (s *story) regainQuorum(want ...Action) {
	s.t.Helper()
	s.on(LeaseRenewed{at(60)}, SetDeadline, ScheduleReview)
	s.on(Review{}, append([]Action{ReportQuorumBack}, want...)...)
}

func TestTheAppMustBeDeadATenthBeforeItsLeaseEnds(t *testing.T) {
	s := joined(t)
	s.wantDeadline(at(9))
	s.on(LeaseRenewed{at(1)}, SetDeadline)
	s.wantDeadline(at(10))
}

func TestFencingNeverPutsTheDeadlineOff(t *testing.T) {
	for when, want := range map[float64]float64{1: 2.5, 7.5: 9, 8.5: 9} {
		s := joined(t)
		s.on(Fenced{errLost, at(when)}, RefuseWork, SetDeadline, ScheduleReview)
		s.wantDeadline(at(want))
	}
}

func TestFencingIsFinal(t *testing.T) {
	s := joined(t)
	s.on(Fenced{errLost, at(1)}, RefuseWork, SetDeadline, ScheduleReview)
	s.on(LeaseRenewed{at(2)})
	s.on(QuorumLost{})
	s.on(Fenced{errors.New("again"), at(2)}, RefuseWork, SetDeadline, ScheduleReview)
	s.on(Refused{errLost}, ScheduleReview)
	s.on(Review{}, StopFenced)
	if s.wantDeadline(at(2.5)); !errors.Is(s.Fenced, errLost) {
		t.Errorf("fenced by %v", s.Fenced)
	}
}

func TestAServerWithNoQuorumCanStillBeFenced(t *testing.T) {
	s := joined(t)
	s.loseQuorum(true, Drain)
	s.wantDeadline(time.Time{})
	s.on(Fenced{errLost, at(20)}, RefuseWork, SetDeadline, ScheduleReview)
	s.wantDeadline(at(21.5))
}

func TestWhoIsResumedWhenTheQuorumReturns(t *testing.T) {
	for name, c := range map[string]struct {
		undrained, warmBackup bool
		meanwhile             []Event
		want                  []Action
	}{
		"one that was serving":           {undrained: true, want: []Action{Resume}},
		"one that was drained":           {},
		"one that was drained meanwhile": {undrained: true, meanwhile: []Event{DrainAsked{}}},
		"one that was resumed meanwhile": {meanwhile: []Event{ResumeAsked{}}, want: []Action{Resume}},
		"the user's last word counts":    {meanwhile: []Event{ResumeAsked{}, DrainAsked{}}},
		"a warm backup":                  {undrained: true, warmBackup: true},
		"one that has become live":       {undrained: true, warmBackup: true, meanwhile: []Event{BecameLive{}}, want: []Action{Resume}},
	} {
		t.Run(name, func(t *testing.T) {
			s := joined(t)
			s.rules.WarmStandby, s.Backup = c.warmBackup, c.warmBackup
			if c.undrained {
				s.loseQuorum(true, Drain)
			} else {
				s.loseQuorum(false)
			}
			for _, event := range c.meanwhile {
				s.on(event)
			}
			if s.MayServe() {
				t.Error("it may serve with no quorum")
			}
			s.regainQuorum(c.want...)
			s.wantDeadline(at(69))
		})
	}
}

func TestADrainedServerStaysSoIfTheQuorumGoesDuringItsRestart(t *testing.T) {
	s := joined(t)
	s.on(Restarting{Drained: true})
	s.loseQuorum(true) // the life cycle is not drained while it restarts
	s.on(Restarting{})
	s.regainQuorum()
}

func TestAResumeWithAQuorumLeavesNothingForLater(t *testing.T) {
	s := joined(t)
	s.on(ResumeAsked{})
	s.loseQuorum(false)
	s.regainQuorum()
}

func TestAQuorumThatReturnsBeforeTheReviewDrainsNothing(t *testing.T) {
	s := joined(t)
	s.on(QuorumLost{}, SetDeadline, ScheduleReview)
	s.on(LeaseRenewed{at(8)}, SetDeadline, ScheduleReview)
	s.on(Review{Undrained: true})
}

func TestARefusalStopsTheServerOnce(t *testing.T) {
	s := &story{t: t, rules: rules}
	s.on(Refused{errLost}, ScheduleReview)
	s.on(Review{}, StopRefused)
	s.on(Failed{errLost})
	s.on(Failed{errors.New("later")})
	if s.on(Review{}); !errors.Is(s.Failure, errLost) || s.Joined {
		t.Errorf("state = %+v", s.State)
	}
}

func TestCrashesInARowBackOffAndThenGiveUp(t *testing.T) {
	s := joined(t)
	for _, ms := range []int{250, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000} {
		if s.on(AppExited{Code: 1, ReadyFor: 59 * time.Second}, Restart); s.Backoff != time.Duration(ms)*time.Millisecond {
			t.Fatalf("crash %d: back-off = %s", s.Crashes, s.Backoff)
		}
	}
	steady := *s
	s.on(AppExited{Code: 1}, GiveUp)
	if steady.on(AppExited{Code: 1, ReadyFor: time.Minute}, Restart); steady.Crashes != 1 || steady.Backoff != firstBackoff {
		t.Errorf("after a steady minute: %+v", steady.State)
	}
}

func TestOnlyAFailureIsRestartedAndOnlyIfAsked(t *testing.T) {
	joined(t).on(AppExited{Code: 0}, StopWithApp)
	(&story{t: t}).on(AppExited{Code: 1}, StopWithApp)
}
