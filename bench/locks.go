package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func init() { register("locks-speed", measureLockSpeed) }

const (
	manyClients = 64
	lockTurns   = 9
	lockTurn    = 300 * time.Millisecond
)

// A pair acquires and releases a key that nobody else wants, or is another step to time.
type pair func() error

func measureLockSpeed(ctx context.Context, r *rig) (figures []figure, err error) {
	app, err := r.startGated(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, app.stop()) }()
	postgres, err := testpg.Start(testpg.Options{})
	if err != nil {
		return nil, err
	}
	defer postgres.Close()
	cache, stop, err := r.startRedis(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	defer cache.Close()

	var shared, separate, advisory, cached []pair
	var first *fwd.Client
	for i := range manyClients {
		own, err := r.dial(ctx)
		if err != nil {
			return nil, err
		}
		defer own.Close()
		if i == 0 {
			first = own
		}
		conn, err := pgx.Connect(ctx, postgres.URL())
		if err != nil {
			return nil, err
		}
		defer conn.Close(ctx)
		one, err1 := streamPair(ctx, first, "shared/"+strconv.Itoa(i))
		other, err2 := streamPair(ctx, own, "separate/"+strconv.Itoa(i))
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		shared, separate, advisory = append(shared, one), append(separate, other), append(advisory, advisoryPair(conn, i))
		cached = append(cached, redisPair(cache, strconv.Itoa(i)))
	}
	few, err1 := race(">= 1", []contender{{"PostgreSQL", advisory[:1]}, {"Redis", cached[:1]}}, contender{"1 client", shared[:1]})
	many, err2 := race(">= 1", []contender{{"PostgreSQL", advisory}, {"Redis", cached}},
		contender{"64 clients, one stream", shared}, contender{"64 clients, 64 streams", separate})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return append(few, many...), nil
}

func (r *rig) dial(ctx context.Context) (*fwd.Client, error) {
	return fwd.Dial(ctx, filepath.Join(r.dir, "api.sock"))
}

func streamPair(ctx context.Context, c *fwd.Client, key string) (pair, error) {
	return sessionPair(ctx, c, key, fwd.SessionOptions{})
}

func sessionPair(ctx context.Context, c *fwd.Client, key string, options fwd.SessionOptions) (pair, error) {
	session, err := c.OpenSession(ctx, options)
	return func() error {
		lock, err := session.Acquire(ctx, key, fwd.LockOptions{})
		if err != nil {
			return err
		}
		return lock.Release(ctx)
	}, err
}

type contender struct {
	name    string
	clients []pair
}

// race lets the rivals and our contenders take turns, and compares them turn by turn.
func race(target string, rivals []contender, contenders ...contender) ([]figure, error) {
	all := slices.Concat(rivals, contenders)
	rates := make([][]float64, len(all))
	for range lockTurns {
		for i, c := range all {
			rate, err := pairRate(c.clients)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			rates[i] = append(rates[i], rate)
		}
	}
	var figures []figure
	for i, c := range all {
		if i < len(rivals) {
			figures = append(figures, figure{fmt.Sprintf("%s, %d at once", c.name, len(c.clients)), rates[i], "k/s", ""})
			continue
		}
		figures = append(figures, figure{c.name, rates[i], "k/s", ""})
		for j, rival := range rivals {
			figures = append(figures, figure{"  against " + rival.name, ratios(rates[i], rates[j]), "x", target})
		}
	}
	return figures, nil
}

func ratios(these, those []float64) []float64 {
	quotients := make([]float64, len(these))
	for i := range these {
		quotients[i] = these[i] / those[i]
	}
	return quotients
}

// pairRate is in thousands a second.
func pairRate(clients []pair) (float64, error) {
	var running sync.WaitGroup
	var pairs atomic.Int64
	failures := make([]error, len(clients))
	began := time.Now()
	for i, do := range clients {
		running.Go(func() {
			for failures[i] == nil && time.Since(began) < lockTurn {
				failures[i] = do()
				pairs.Add(1)
			}
		})
	}
	running.Wait()
	return float64(pairs.Load()) / milliseconds(time.Since(began)), errors.Join(failures...)
}
