package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func TestStopAppGivesUpOnAnOpeningThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Stack{Config: Config{Instance: &instance.Instance{Settings: &config.Settings{KillAfter: 5 * time.Second}}, Shared: shared.NewOpener(shared.Config{})}}
		ctx, cancel := context.WithTimeoutCause(t.Context(), 20*time.Second, drain.ErrOutOfTime)
		defer cancel()
		began := time.Now()
		err := s.stopApp(ctx, new(drain.Step))
		if took := time.Since(began); !errors.Is(err, drain.ErrOutOfTime) || took != 25*time.Second {
			t.Errorf("got %v after %s", err, took)
		}
	})
}

func TestTheOrderOfUnwinding(t *testing.T) {
	single, raft := config.Cluster{Locking: "local"}, config.Cluster{Locking: "raft"}
	user := []config.Hook{{Name: "first", Suspend: &config.Action{}}, {Name: "second", Resume: &config.Action{}}, {Name: "xa", Wait: &config.Wait{InDoubt: true}}}
	for want, s := range map[string]*config.Settings{
		"sessions, transactions, app, locks":                 {Cluster: single},
		"second, first, sessions, transactions, app, locks":  {Cluster: single, Hooks: user},
		"servers, cluster":                                   {Cluster: raft, Locator: true},
		"gates, sessions, transactions, app, locks, cluster": {Cluster: raft, Gates: []gate.Spec{{Scheme: "tcp"}}},
		"gates, sessions, sticky requests, transactions, app, locks, cluster, handed-over requests, handed-over sessions": {Cluster: raft, Gates: []gate.Spec{{Scheme: "http"}}, StickyCookie: "id"},
	} {
		if got := strings.Join(Names(s), ", "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEachActionInTurnRunsAndEachFailureIsToldOnce(t *testing.T) {
	ran := 0
	fail := func(context.Context, *drain.Step) error { ran++; return drain.ErrOutOfTime }
	if err := inTurn(fail, nil, fail, do(func() { ran++ }))(t.Context(), nil); ran != 3 || err.Error() != drain.ErrOutOfTime.Error() {
		t.Errorf("%d ran, error = %v", ran, err)
	}
}

// stop unwinds one hook within 10 s.
func stop(suspend drain.Action) drain.Report {
	life := drain.New(drain.Config{Timeout: 10 * time.Second, Log: slog.New(slog.DiscardHandler)}, drain.Hook{Name: "hook", Layer: drain.InFlight, Suspend: suspend})
	go life.Stop(nil)
	return life.Run()
}

func TestAnInDoubtTransactionBlocksAStopUntilItIsSettledOrTimeIsUp(t *testing.T) {
	for settleAfter, abandoned := range map[time.Duration]int{9 * time.Second: 0, time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			store, err := locks.Open(locks.Config{Member: "a", DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			defer store.Close()
			call := func(op, params string) string {
				replies := make(chan []byte, 1)
				store.Do(nil, op, []byte(params), func(result any, err error) {
					if err != nil {
						t.Error(err)
					}
					encoded, _ := json.Marshal(result)
					replies <- encoded
				})
				return string(<-replies)
			}
			call("tx/begin", strings.Replace(call("session/open", "{}"), "{", `{"id":"t1",`, 1))
			call("tx/prepare", `{"tx":"t1"}`)
			defer time.AfterFunc(settleAfter, func() { call("tx/commit", `{"tx":"t1"}`) }).Stop()
			r := stop(func(ctx context.Context, step *drain.Step) error {
				return awaitSettled(ctx, step, &shared.State{Store: store}, nil, ownInDoubt)
			})
			if len(r.Abandoned) != abandoned || r.Finished != 1-abandoned || r.Seconds != min(settleAfter.Seconds(), 10) {
				t.Errorf("settled after %s: %+v", settleAfter, r)
			}
		})
	}
}

func TestWhatBecomesOfAHookThatTheAppIsAsked(t *testing.T) {
	for name, c := range map[string]struct {
		app  func(r *Registry, id string, endSession func())
		want drain.Result
	}{
		"it answers":              {func(r *Registry, id string, _ func()) { _ = r.Answer(id, "") }, drain.OK},
		"it answers and hangs up": {func(r *Registry, id string, end func()) { _ = r.Answer(id, ""); end() }, drain.OK},
		"it tells of a failure":   {func(r *Registry, id string, _ func()) { _ = r.Answer(id, "no") }, drain.Failed},
		"it hangs up":             {func(_ *Registry, _ string, end func()) { end() }, drain.Failed},
		"it answers another":      {func(r *Registry, id string, _ func()) { _ = r.Answer(id+"0", "") }, drain.TimedOut},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, ended := &Registry{due: map[string]chan error{}}, make(chan struct{})
			push := func(_ string, event any) { c.app(r, event.(hookEvent).ID, func() { close(ended) }) }
			if got := stop(r.ask(hookEvent{}, push, ended)).Hooks[0]; got.Result != c.want {
				t.Errorf("%s: %+v, want %s", name, got, c.want)
			}
		})
	}
}
