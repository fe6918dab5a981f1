package drain

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWithNoLimitAStopOutlastsEveryDefaultAndLogsItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ledger Ledger
		var log strings.Builder
		r := &rig{t: t}
		app := Hook{Name: "app", Layer: App, Suspend: r.takes("app", 0)}
		r.Lifecycle = New(Config{Timeout: -1, Log: slog.New(slog.NewTextHandler(&log, nil))}, ledger.Hook("transactions", InFlight), app)
		open := ledger.Admit(Work{Kind: "transaction", ID: "t1"})
		go r.Stop(nil)
		time.AfterFunc(time.Hour+time.Second, func() {
			if w := r.Status().WaitingFor; w == nil || w.Hook != "transactions" || w.Count != 1 || !strings.Contains(w.Text, "1 transaction") {
				t.Errorf("waiting for %+v", w)
			}
			r.wantJournal("")
			open.Finish()
		})
		report := r.Run()
		r.wantResults(report, "transactions ok 3601s, app ok 0s")
		if lines := strings.Count(log.String(), "waiting for 1 transaction"); lines != 721 || report.Finished != 1 || !report.Clean() {
			t.Errorf("%d lines of progress, and then %+v", lines, report)
		}
	})
}

func TestBudget(t *testing.T) {
	story(t, "that is mostly used is noted with the slowest hook", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: 20 * time.Second}, r.hook("quick", 0), r.hook("sluggish", 15*time.Second))
		report := r.stop()
		r.wantResults(report, "sluggish ok 15s, quick ok 0s, app ok 0s")
		if !report.Clean() || !slices.Equal(report.Notes, []string{`used most of the 20s budget; hook "sluggish" took the longest, 15.0s`}) {
			t.Errorf("report is %+v", report)
		}
	})
	story(t, "that a drain has spent is renewed by a stop", func(t *testing.T, r *rig) {
		var gates Ledger
		r.start(Config{Timeout: 20 * time.Second}, gates.Hook("gates", Entrance), r.hook("A", 5*time.Second), r.hook("B", 0))
		request := gates.Admit(Work{Kind: "request"})
		if report, err := r.Drain(t.Context(), new(time.Second)); err != nil || report.Clean() {
			t.Errorf("drain gave %+v, %v", report, err)
		}
		time.Sleep(time.Minute)
		request.Finish()
		r.wantJournal("pre B, pre A, B, A")
		r.Stop(nil)
		synctest.Wait()
		if got := r.Status().WaitingFor.Text; got != "waiting for A; 20s left" {
			t.Errorf("status is %q", got)
		}
		if report := <-r.report; !report.Clean() || report.Finished != 1 {
			t.Errorf("report is %+v", report)
		}
		r.wantJournal("app")
	})
	story(t, "of a drain that was resumed abandons nothing later", func(t *testing.T, r *rig) {
		var ledger Ledger
		r.start(Config{Timeout: 5 * time.Second}, ledger.Hook("transactions", InFlight), r.hook("A", 0), r.hook("B", 0), r.hook("C", 0))
		open := ledger.Admit(Work{Kind: "transaction"})
		time.AfterFunc(time.Second, func() { _, _ = r.Resume(t.Context(), nil) })
		if _, err := r.Drain(t.Context(), nil); !errors.Is(err, ErrResumed) {
			t.Errorf("drain gave %v", err)
		}
		time.Sleep(time.Hour)
		r.wantState(Running)
		r.wantJournal("pre C, pre B, pre A, C, B, A, resume A, resume B, resume C")
		ledger.Admit(Work{Kind: "transaction"}).Finish()
		open.Finish()
		if report := r.stop(); !report.Clean() {
			t.Errorf("report is %+v", report)
		}
		r.wantJournal("pre C, pre B, pre A, C, B, A, app")
	})
}
