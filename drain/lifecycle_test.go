package drain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so their sleeps take no time and their
// durations are exact.

type rig struct {
	*Lifecycle
	t      *testing.T
	report chan Report

	mu      sync.Mutex
	journal []string
}

func (r *rig) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journal = append(r.journal, line)
}

func (r *rig) takes(name string, d time.Duration) Action {
	return func(ctx context.Context, step *Step) error {
		r.note(name)
		if d == 0 {
			return nil
		}
		step.WaitForOne(name)
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *rig) hook(name string, suspendTakes time.Duration) Hook {
	return Hook{Name: name, Layer: InFlight, PreSuspend: r.takes("pre "+name, 0), Suspend: r.takes(name, suspendTakes), Resume: r.takes("resume "+name, 0)}
}

func (r *rig) start(config Config, hooks ...Hook) {
	config.Log = slog.New(slog.DiscardHandler)
	config.CleanupTimeout = 2 * time.Second
	if config.Observe == nil {
		config.Observe = func(Status) {}
	}
	app := Hook{Name: "app", Layer: App, Essential: true, Suspend: r.takes("app", 0)}
	r.Lifecycle = New(config, append(hooks, app)...)
	r.report = make(chan Report, 1)
	go func() { r.report <- r.Run() }()
	r.AppReady()
	synctest.Wait()
}

func (r *rig) stop() Report {
	r.Stop(nil)
	return <-r.report
}

func (r *rig) wantJournal(want string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.journal, ", "); got != want {
		r.t.Errorf("actions ran as\n%s\nwant\n%s", got, want)
	}
	r.journal = nil
}

func (r *rig) wantState(want State) {
	r.t.Helper()
	synctest.Wait()
	if got := r.State(); got != want {
		r.t.Errorf("state is %s, want %s", got, want)
	}
}

func (r *rig) wantResults(report Report, want string) {
	r.t.Helper()
	var got []string
	for _, h := range report.Hooks {
		got = append(got, fmt.Sprintf("%s %s %gs", h.Name, h.Result, h.Seconds))
	}
	if strings.Join(got, ", ") != want {
		r.t.Errorf("results are\n%s\nwant\n%s", strings.Join(got, ", "), want)
	}
}

func story(t *testing.T, name string, tell func(t *testing.T, r *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { tell(t, &rig{t: t}) })
	})
}

func TestStop(t *testing.T) {
	story(t, "unwinds in two passes from the top", func(t *testing.T, r *rig) {
		gates := r.hook("gates", 0)
		gates.Layer = Entrance
		r.start(Config{Timeout: time.Minute, AnnounceDelay: 3 * time.Second}, gates, r.hook("A", time.Second), r.hook("B", 0))
		if _, err := r.Push(r.hook("C", 0)); err != nil {
			t.Fatal(err)
		}
		report := r.stop()
		r.wantJournal("pre gates, pre C, pre B, pre A, gates, C, B, A, app")
		r.wantResults(report, "announce delay ok 3s, gates ok 0s, C ok 0s, B ok 0s, A ok 1s, app ok 0s")
		if !report.Clean() || report.Seconds != 4 || len(report.Notes) != 0 {
			t.Errorf("report is %+v", report)
		}
	})
	story(t, "skips what the budget does not reach, and gives cleanup its own", func(t *testing.T, r *rig) {
		cleanup := Hook{Name: "locks", Layer: Cleanup, Suspend: r.takes("locks", time.Hour)}
		r.start(Config{Timeout: 10 * time.Second}, cleanup, r.hook("A", 0), r.hook("B", time.Hour))
		report := r.stop()
		r.wantResults(report, "B timeout 10s, A skipped 0s, app ok 0s, locks timeout 2s")
		if report.Clean() || len(report.Notes) != 1 || !strings.Contains(report.Notes[0], `"B"`) {
			t.Errorf("report is %+v", report)
		}
	})
	story(t, "goes on after a hook fails or passes its own limit", func(t *testing.T, r *rig) {
		failing, limited, sharing := r.hook("A", 0), r.hook("B", time.Hour), r.hook("C", time.Hour)
		failing.PreSuspend = func(context.Context, *Step) error { return errors.New("no") }
		limited.Timeout, sharing.Share = 3*time.Second, 0.5
		r.start(Config{Timeout: 20 * time.Second}, failing, limited, sharing)
		r.wantResults(r.stop(), "C timeout 10s, B timeout 3s, A failed 0s, app ok 0s")
		r.wantJournal("pre C, pre B, C, B, A, app")
	})
	story(t, "waits for ever, saying so every five seconds", func(t *testing.T, r *rig) {
		lines := 0
		observe := func(s Status) {
			if s.WaitingFor != nil && s.WaitingFor.Text == "waiting for A; no time limit" {
				lines++
			}
		}
		hook := r.hook("A", time.Hour+time.Second)
		hook.Share = 0.5
		r.start(Config{Timeout: -1, Observe: observe}, hook)
		r.wantResults(r.stop(), "A ok 3601s, app ok 0s")
		if lines != 721 {
			t.Errorf("got %d lines of progress", lines)
		}
	})
	story(t, "can only be shortened by another", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: time.Minute}, r.hook("A", time.Hour))
		r.Stop(nil)
		time.Sleep(50 * time.Second)
		r.Stop(nil)
		r.Stop(new(time.Hour))
		r.Stop(new(time.Duration(-1)))
		r.Stop(new(5 * time.Second))
		r.wantResults(<-r.report, "A timeout 55s, app ok 0s")
	})
	story(t, "does not announce a dead app", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: time.Minute, AnnounceDelay: 5 * time.Second})
		r.Stop(nil)
		time.Sleep(time.Second)
		r.AppExited()
		r.wantResults(<-r.report, "announce delay ok 1s, app ok 0s")
	})
	story(t, "gives the last hooks what is left of the budget", func(t *testing.T, r *rig) {
		last := Hook{Name: "last", Layer: Last, Suspend: r.takes("last", time.Hour)}
		r.start(Config{Timeout: 10 * time.Second}, last, Hook{Name: "locks", Layer: Cleanup, Suspend: r.takes("locks", time.Second)})
		r.wantResults(r.stop(), "app ok 0s, locks ok 1s, last timeout 9s")
	})
}

func TestRecycle(t *testing.T) {
	story(t, "resumes the user's hooks only once the new app is ready", func(t *testing.T, r *rig) {
		builtin := r.hook("transactions", 0)
		builtin.Essential = true
		r.start(Config{Timeout: 10 * time.Second}, builtin, r.hook("A", time.Hour))
		report, err := r.Recycle(nil, never)
		if err != nil {
			t.Fatal(err)
		}
		r.wantResults(report, "A timeout 10s, transactions ok 0s, app ok 0s")
		r.AppReady() // the old app's news
		r.wantState(Starting)
		r.wantJournal("pre A, pre transactions, A, transactions, app, resume transactions")
		r.AppStarted()
		time.Sleep(time.Hour)
		r.AppReady()
		if report, err := r.AwaitRest(t.Context()); err != nil || !report.Clean() {
			t.Errorf("got %+v, %v", report, err)
		}
		r.wantState(Running)
		r.stop()
		r.wantJournal("resume A, pre A, pre transactions, A, transactions, app")
	})
	story(t, "gives way to a stop, which repeats nothing", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: time.Minute}, r.hook("A", 5*time.Second), r.hook("B", 0))
		time.AfterFunc(time.Second, func() { r.Stop(nil) })
		if _, err := r.Recycle(nil, never); !errors.Is(err, ErrStopping) {
			t.Errorf("got %v", err)
		}
		r.wantResults(<-r.report, "B ok 0s, A ok 5s, app ok 0s")
	})
}

func TestDrain(t *testing.T) {
	story(t, "outlasts its budget, and a stop repeats nothing", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: 10 * time.Second}, r.hook("A", 25*time.Second), r.hook("B", 0))
		report, err := r.Drain(t.Context(), nil)
		if err != nil || report.Clean() {
			t.Fatalf("drain gave %+v, %v", report, err)
		}
		r.wantResults(report, "B ok 0s, A pending 10s")
		time.Sleep(10 * time.Second)
		r.wantState(Suspending)
		if _, err := r.Push(r.hook("late", 0)); !errors.Is(err, ErrDraining) {
			t.Errorf("push gave %v", err)
		}
		r.wantResults(r.stop(), "B ok 0s, A ok 25s, app ok 0s")
		r.wantJournal("pre B, pre A, B, A, app")
	})
	for _, after := range []time.Duration{time.Second, 4 * time.Second, 7 * time.Second, time.Minute} {
		story(t, "is resumed after "+after.String(), func(t *testing.T, r *rig) {
			r.start(Config{Timeout: 20 * time.Second, AnnounceDelay: 3 * time.Second}, r.hook("A", 3*time.Second), r.hook("B", 3*time.Second))
			drained := make(chan error, 1)
			go func() {
				_, err := r.Drain(t.Context(), nil)
				drained <- err
			}()
			time.Sleep(after)
			r.mu.Lock()
			r.journal = nil
			r.mu.Unlock()
			if report, err := r.Resume(t.Context(), nil); err != nil || !report.Clean() {
				t.Errorf("resume gave %+v, %v", report, err)
			}
			if err := <-drained; errors.Is(err, ErrResumed) != (after < time.Minute) {
				t.Errorf("drain gave %v", err)
			}
			time.Sleep(time.Hour)
			r.wantState(Running)
			r.wantJournal("resume A, resume B")
			r.wantResults(r.stop(), "announce delay ok 3s, B ok 3s, A ok 3s, app ok 0s")
			r.wantJournal("pre B, pre A, B, A, app")
		})
	}
	story(t, "from a suspended start runs every hook", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: time.Minute, StartSuspended: true}, r.hook("A", 0))
		r.wantState(Suspended)
		r.wantJournal("")
		r.stop()
		r.wantJournal("pre A, A, app")
	})
}

func TestLedger(t *testing.T) {
	story(t, "tells finished work from abandoned", func(t *testing.T, r *rig) {
		var ledger Ledger
		r.start(Config{Timeout: 10 * time.Second}, ledger.Hook("gates", Entrance))
		admit := func(id string) *Ticket { return ledger.Admit(Work{Kind: "request", ID: id, Place: ":80"}) }
		admit("before the drain").Lose()
		done, failed := admit("done"), admit("failed")
		admit("slow")
		time.Sleep(10 * time.Second)
		r.Stop(nil)
		time.Sleep(2 * time.Second)
		if admit("late") != nil {
			t.Error("work was admitted while suspending")
		}
		if got, want := *r.Status().WaitingFor, (Waiting{"gates", 3, "waiting for 3 requests on :80, oldest 12s; 8s left"}); got != want {
			t.Errorf("waiting for %+v, want %+v", got, want)
		}
		done.Finish()
		done.Lose()
		failed.Lose()
		report := <-r.report
		want := []Work{{Kind: "request", ID: "failed", Place: ":80"}, {Kind: "request", ID: "slow", Place: ":80"}}
		if report.Finished != 1 || !slices.Equal(report.Abandoned, want) {
			t.Errorf("report is %+v", report)
		}
	})
	story(t, "with no work needs no budget", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: 0}, new(Ledger).Hook("gates", Entrance))
		r.wantResults(r.stop(), "gates ok 0s, app ok 0s")
	})
}

func TestPoll(t *testing.T) {
	script := func(answers ...int) Poll {
		return Poll{Name: "jobs", Kind: "job", Interval: time.Second, Timeout: 2 * time.Second, Count: func(ctx context.Context) (int, error) {
			next := answers[0]
			if len(answers) > 1 {
				answers = answers[1:]
			}
			if next < 0 {
				<-ctx.Done()
				return 0, context.Cause(ctx)
			}
			return next, nil
		}}
	}
	story(t, "never takes a failure for 0", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: time.Minute}, Hook{Name: "jobs", Layer: InFlight, Suspend: script(5, -1, 5, 0).Wait})
		report := r.stop()
		r.wantResults(report, "jobs ok 5s, app ok 0s")
		if report.Finished != 5 {
			t.Errorf("finished %d", report.Finished)
		}
	})
	story(t, "abandons the last count that it knew", func(t *testing.T, r *rig) {
		r.start(Config{Timeout: time.Minute}, Hook{Name: "jobs", Layer: InFlight, Suspend: script(4, -1).Wait})
		report := r.stop()
		if !slices.Equal(report.Abandoned, []Work{{Kind: "job", ID: "jobs", Count: 4}}) || !strings.Contains(report.Hooks[0].Error, "no answer within 2s") {
			t.Errorf("report is %+v", report)
		}
	})
}
