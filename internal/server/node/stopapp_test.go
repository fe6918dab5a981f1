package node

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

func TestStopAppGivesUpOnAnOpeningThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &node{Config: Config{Settings: &config.Settings{KillAfter: 5 * time.Second}}}
		n.initShared(n.Settings)
		ctx, cancel := context.WithTimeoutCause(t.Context(), 20*time.Second, drain.ErrOutOfTime)
		defer cancel()
		began := time.Now()
		err := n.stopApp(ctx, new(drain.Step))
		if took := time.Since(began); !errors.Is(err, drain.ErrOutOfTime) || took != 25*time.Second {
			t.Errorf("got %v after %s", err, took)
		}
	})
}

func TestSessionsThatCannotBeEndedHoldUpARestart(t *testing.T) {
	reaper, err := supervise.NewReaper()
	if err != nil {
		t.Fatal(err)
	}
	defer reaper.Close()
	tree, err := reaper.Start(supervise.Command{Args: []string{"true"}}, supervise.Options{})
	if err != nil {
		t.Fatal(err)
	}
	n := &node{Config: Config{Log: slog.New(slog.DiscardHandler)}}
	if n.store, err = locks.Open(locks.Config{Member: "a", DataDir: t.TempDir(), Log: n.Log}); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(n.releaseAfter(t.Context(), tree), n.store.Close()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*releaseRetry)
	defer cancel()
	if err := n.releaseAfter(ctx, tree); err == nil || ctx.Err() == nil {
		t.Errorf("with a store that fails, got %v while the time was %v", err, ctx.Err())
	}
}
