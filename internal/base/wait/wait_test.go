package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnExtendedContextEndsLaterForTheSameCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, began := errors.New("late"), time.Now()
		ctx, cancel := WithLimit(t.Context(), time.Minute, cause)
		defer cancel()
		longer, cancel := Extended(ctx, time.Second)
		defer cancel()
		if Sleep(longer, time.Hour) || time.Since(began) != 61*time.Second || !errors.Is(context.Cause(longer), cause) {
			t.Errorf("it ended after %s, for %v", time.Since(began), context.Cause(longer))
		}
	})
}

func TestAClosedChannelCountsEvenWhenTimeIsUp(t *testing.T) {
	done, cause := make(chan struct{}), errors.New("done")
	close(done)
	ctx, cancel := Until(t.Context(), done, cause)
	defer cancel()
	for range 100 {
		if !errors.Is(context.Cause(ctx), cause) || !For(ctx, done) || For(ctx, nil) {
			t.Fatalf("cause = %v", context.Cause(ctx))
		}
	}
}
