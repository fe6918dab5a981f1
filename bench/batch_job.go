package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func init() {
	register("batch-job-single", measureBatchJob)
	register("batch-job-cluster", withCluster(measureClusterBatchJob))
}

// jobWays are the ways in which java/BatchJob.java can lock.
var jobWays = []struct{ name, what string }{
	{"none", "no locks"},
	{"advisory", "PostgreSQL's advisory locks"},
	{"redisson", "Redisson"},
	{"records", "record locks"},
	{"hasty", "not waiting for releases"},
	{"prefix", "under a prefix lock"},
}

func measureBatchJob(ctx context.Context, r *rig) (_ []figure, err error) {
	app, err := r.startGated(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, app.stop()) }()
	cache, stop, err := r.startRedis(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	defer cache.Close()
	return r.runBatchJob(ctx, cache.Options().Addr, "", slices.Repeat([]string{"none", "prefix", "advisory", "redisson", "records", "hasty"}, 3))
}

// measureClusterBatchJob runs on a follower, as most apps do. The slow ways run once.
func measureClusterBatchJob(ctx context.Context, c cluster) (_ []figure, err error) {
	if c, err = c.whole(ctx); err != nil {
		return nil, err
	}
	return c[1].runBatchJob(ctx, "", "<= 1.2", append(slices.Repeat([]string{"none", "prefix"}, 5), "records", "hasty"))
}

// runBatchJob compares each run with the last one that took no locks.
func (r *rig) runBatchJob(ctx context.Context, redis, prefixTarget string, runs []string) (figures []figure, err error) {
	if err := buildJava("bench/java/target/dependency"); err != nil {
		return nil, err
	}
	postgres, err := testpg.Start(testpg.Options{})
	if err != nil {
		return nil, err
	}
	defer postgres.Close()
	var complaints strings.Builder
	job := exec.CommandContext(ctx, "java", append([]string{
		"-cp", "../bin/fwdsupervisor-client.jar:java/target/dependency/*", "java/BatchJob.java",
		filepath.Join(r.dir, "api.sock"), "jdbc:postgresql://" + postgres.Addr() + "/postgres?user=" + testpg.User, redis,
	}, runs...)...)
	job.Stderr = &complaints
	out, err := job.Output()
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, &complaints)
	}
	seconds, against := map[string][]float64{}, map[string][]float64{}
	for i, text := range strings.Fields(string(out)) {
		took, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, err
		}
		seconds[runs[i]] = append(seconds[runs[i]], took)
		against[runs[i]] = append(against[runs[i]], took/seconds["none"][len(seconds["none"])-1])
	}
	targets := map[string]string{"prefix": prefixTarget}
	for _, way := range jobWays {
		if seconds[way.name] == nil {
			continue
		}
		figures = append(figures, figure{way.what, seconds[way.name], "s", ""})
		if way.name != "none" {
			figures = append(figures, figure{"  against no locks", against[way.name], "x", targets[way.name]})
		}
	}
	return figures, nil
}
