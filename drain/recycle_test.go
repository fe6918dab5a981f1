package drain

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// startToRecycle has one of the supervisor's own hooks, and one that needs the app.
func startToRecycle(t *testing.T, suspendTakes time.Duration) *rig {
	r := &rig{t: t}
	own := r.hook("own", 0)
	own.Essential = true
	locks := Hook{Name: "locks", Layer: Cleanup, Essential: true, Suspend: r.takes("locks", 0)}
	r.start(Config{Timeout: time.Minute}, locks, own, r.hook("user", suspendTakes))
	return r
}

func never() bool { return false }

func (r *rig) recycle(staySuspended func() bool) Report {
	r.t.Helper()
	report, err := r.Recycle(nil, staySuspended)
	if err != nil {
		r.t.Fatal(err)
	}
	return report
}

func TestRecycleStopsAtTheAppAndResumesOnceTheNextIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startToRecycle(t, 0)
		for range 2 {
			r.recycle(never)
			r.wantJournal("pre user, pre own, user, own, app, resume own")
			r.AppReady() // late news of the old app
			r.wantState(Starting)
			r.AppStarted()
			time.AfterFunc(time.Hour, r.AppReady)
			if report, err := r.AwaitRest(t.Context()); err != nil || !report.Clean() {
				t.Errorf("the return gave %+v, %v", report, err)
			}
			r.wantJournal("resume user")
			r.wantState(Running)
		}
		r.stop()
		r.wantJournal("pre user, pre own, user, own, app, locks")
	})
}

func TestRecycleKeepsToItsBudgetAndMayStaySuspended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startToRecycle(t, time.Hour)
		began := time.Now()
		decidedLate := func() bool { return time.Since(began) > 0 }
		if report := r.recycle(decidedLate); report.Clean() || report.Seconds != 60 {
			t.Errorf("the report is %+v", report)
		}
		r.AppStarted()
		r.AppReady()
		r.wantState(Suspended)
		r.wantJournal("pre user, pre own, user, own, app")
		r.stop()
	})
}

func TestOnlyAStopOvertakesARecycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startToRecycle(t, 10*time.Second)
		time.AfterFunc(time.Second, func() {
			_, drainErr := r.Drain(t.Context(), nil)
			_, resumeErr := r.Resume(t.Context(), nil)
			if !errors.Is(drainErr, ErrRestarting) || !errors.Is(resumeErr, ErrRestarting) {
				t.Errorf("a drain gave %v, and a resume %v", drainErr, resumeErr)
			}
			r.Stop(nil)
		})
		if _, err := r.Recycle(nil, never); !errors.Is(err, ErrStopping) {
			t.Errorf("the recycle gave %v", err)
		}
		<-r.report
		r.wantJournal("pre user, pre own, user, own, app, locks")
	})
}
