package lockrun

import (
	"context"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
)

// claimPeriod gives ErrSkipped if another has the period. giveBack is for a
// command that was not started after all.
func claimPeriod(ctx context.Context, config Config) (giveBack func(), err error) {
	if config.OncePer == 0 {
		return func() {}, nil
	}
	supervisor, err := control.NewClient(config.Socket)
	if err != nil {
		return nil, err
	}
	call := func(op string, request map[string]any, reply any) error {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		return supervisor.Call(ctx, op, request, reply)
	}
	var claim wire.Once
	if err := call("once/claim", map[string]any{"key": config.Key, "period": config.OncePer.String()}, &claim); err != nil {
		return nil, fmt.Errorf("cannot claim the period of --once-per: %w", err)
	}
	if !claim.Claimed {
		return nil, fmt.Errorf("%w: %s claimed this period %s ago, and the next can be claimed in %s", ErrSkipped,
			claim.Member, time.Duration(claim.Age).Round(time.Second), time.Duration(claim.NextIn).Round(time.Second))
	}
	return func() {
		// If this fails, the period passes without a run.
		_ = call("map/delete", map[string]any{"map": wire.OnceMap, "key": config.Key, "version": claim.Version}, new(struct{}))
	}, nil
}
