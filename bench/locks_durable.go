package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

func init() {
	register("durable-writes", measureDurableWrites)
	register("durable-large", measureLargeDataFile)
}

// withSingle runs a single server on the rig's data folder while use runs.
func (r *rig) withSingle(ctx context.Context, use func(app *gatedApp, c *fwd.Client) error) error {
	app, err := r.startGated(ctx)
	if err != nil {
		return err
	}
	c, err := r.dial(ctx)
	if err == nil {
		err = use(app, c)
		c.Close()
	}
	return errors.Join(err, app.stop())
}

func measureDurableWrites(ctx context.Context, r *rig) (figures []figure, err error) {
	err = r.withSingle(ctx, func(_ *gatedApp, c *fwd.Client) error {
		var puts, transactions []pair
		for i := range manyClients {
			key := strconv.Itoa(i)
			session, err := c.OpenSession(ctx, fwd.SessionOptions{})
			if err != nil {
				return err
			}
			puts = append(puts, func() error {
				_, err := c.Map("bench").Put(ctx, key, "a value of the usual size")
				return err
			})
			transactions = append(transactions, func() error {
				tx, err := session.Begin(ctx, fwd.TxOptions{})
				if err != nil {
					return err
				}
				_, err = session.Acquire(ctx, key, fwd.LockOptions{})
				return errors.Join(err, tx.Prepare(ctx), tx.Commit(ctx))
			})
		}
		figures, err = race("", nil,
			contender{"map/put, 1 client", puts[:1]}, contender{"map/put, 64 clients", puts},
			contender{"prepared transactions, 1 client", transactions[:1]}, contender{"prepared transactions, 64 clients", transactions})
		return err
	})
	return figures, err
}

// measureLargeDataFile fills a map, writes it over until the file is compacted,
// restarts and empties it, while another client takes locks.
func measureLargeDataFile(ctx context.Context, r *rig) (figures []figure, err error) {
	const valueSize, writers = 100_000, 4
	const values = 255 << 20 / valueSize // with their keys, just under 256 MiB
	note := func(what string, sample float64, unit, target string) {
		figures = append(figures, figure{what, []float64{sample}, unit, target})
	}
	phase := func(what string, app *gatedApp, c *fwd.Client, write func(key string) error) error {
		probe, err := streamPair(ctx, c, "probe")
		if err != nil {
			return err
		}
		longest, err := longestWhile(func() error {
			var running sync.WaitGroup
			failures := make([]error, writers)
			for w := range writers {
				running.Go(func() {
					for i := w; i < values && failures[w] == nil; i += writers {
						failures[w] = write(strconv.Itoa(i))
					}
				})
			}
			running.Wait()
			return errors.Join(failures...)
		}, probe)
		peak, peakErr := sum(fmt.Sprintf("/proc/%d/status", app.cmd.Process.Pid), peakKiB)
		note(what+": longest pause", milliseconds(longest), "ms", "250")
		note(what+": peak memory", peak/1024, "MiB", "768")
		return errors.Join(err, peakErr)
	}
	value := strings.Repeat("x", valueSize)
	if err := r.withSingle(ctx, func(app *gatedApp, c *fwd.Client) error {
		put := func(key string) error {
			_, err := c.Map("large").Put(ctx, key, value)
			return err
		}
		return errors.Join(phase("fill", app, c, put), phase("overwrite", app, c, put), phase("overwrite again", app, c, put))
	}); err != nil {
		return figures, err
	}
	began := time.Now()
	err = r.withSingle(ctx, func(app *gatedApp, c *fwd.Client) error {
		note("start", milliseconds(time.Since(began)), "ms", "")
		err := phase("start and empty", app, c, func(key string) error { return c.Map("large").Delete(ctx, key) })
		time.Sleep(2 * time.Second)
		info, statErr := os.Stat(filepath.Join(r.dir, "data", "state.db"))
		if statErr == nil {
			note("state.db 2 s later", float64(info.Size())/(1<<20), "MiB", "5")
		}
		return errors.Join(err, statErr)
	})
	return figures, err
}
