package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

func init() { register("start-up", measureStartUp) }

// measureStartUp alternates the two wrappers, so that both meet the same load.
func measureStartUp(ctx context.Context, r *rig) ([]figure, error) {
	var tini, ours, extra []float64
	for range 51 {
		theirTime, err := timeToFirstOutput(exec.CommandContext(ctx, "tini", "-s", "--", "echo"))
		if err != nil {
			return nil, err
		}
		ourTime, err := timeToFirstOutput(r.supervise(ctx, "--", "echo"))
		if err != nil {
			return nil, err
		}
		tini, ours, extra = append(tini, theirTime), append(ours, ourTime), append(extra, ourTime-theirTime)
	}
	return []figure{
		{"to the app's first output, tini", tini, "ms", ""},
		{"to the app's first output, fwdsupervisor", ours, "ms", ""},
		{"more than tini", extra, "ms", "30"},
	}, nil
}

func timeToFirstOutput(cmd *exec.Cmd) (float64, error) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_, err = output.Read(make([]byte, 1))
	took := time.Since(began)
	if err := errors.Join(err, cmd.Wait()); err != nil {
		return 0, fmt.Errorf("cannot run %s: %w", cmd, err)
	}
	return milliseconds(took), nil
}
