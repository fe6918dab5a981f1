package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

func init() { register("stop", measureStop) }

func measureStop(ctx context.Context, r *rig) ([]figure, error) {
	var delays []float64
	for range 21 {
		delay, err := stopSignalDelay(ctx, r)
		if err != nil {
			return nil, err
		}
		delays = append(delays, milliseconds(delay))
	}
	return []figure{{"last request's end to the stop signal", delays, "ms", "20"}}, nil
}

// stopSignalDelay stops the supervisor during a request. The app does the timing.
func stopSignalDelay(ctx context.Context, r *rig) (time.Duration, error) {
	app, err := r.startGated(ctx)
	if err != nil {
		return 0, err
	}
	reply, err := client.Get(app.url + "/slow")
	if err != nil {
		return 0, errors.Join(err, app.stop())
	}
	defer reply.Body.Close()
	if err := app.stop(); err != nil {
		return 0, err
	}
	delay, err := time.ParseDuration(app.stdout.String())
	if err != nil {
		return 0, fmt.Errorf("the app was stopped before its request ended: %w", err)
	}
	return delay, nil
}
