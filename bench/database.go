package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func init() {
	register("database-speed", withDatabase(measureDatabaseSpeed))
	register("database-takeover", withDatabase(measureDatabaseTakeover))
}

// withDatabase describes two members on a PostgreSQL that flushes its commits, as etcd does.
func withDatabase(measure func(context.Context, *rig, cluster) ([]figure, error)) func(context.Context, *rig) ([]figure, error) {
	return func(ctx context.Context, r *rig) ([]figure, error) {
		postgres, err := testpg.Start(testpg.Options{Settings: map[string]string{"fsync": "on"}})
		if err != nil {
			return nil, err
		}
		defer postgres.Close()
		var c cluster
		for _, name := range []string{"server0", "server1"} {
			m := &member{rig: rig{r.binary, filepath.Join(r.dir, name)}, name: name, flags: []string{
				"--name", name, "--database", postgres.URL(), "--", "sleep", "infinity",
			}}
			defer m.kill()
			c = append(c, m)
		}
		return measure(ctx, r, c)
	}
}

// runApps starts the members that are down, and returns once their apps run.
func (c cluster) runApps(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for _, m := range c {
		var status struct{ State string }
		for m.ask(ctx, "status", &status) != nil || status.State != "running" {
			if ctx.Err() != nil {
				return fmt.Errorf("%s did not start its app", m.name)
			}
			if m.cmd == nil {
				if err := m.start(context.WithoutCancel(ctx)); err != nil {
					return err
				}
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

func measureDatabaseSpeed(ctx context.Context, r *rig, c cluster) ([]figure, error) {
	if err := c.runApps(ctx); err != nil {
		return nil, err
	}
	rival, stop, err := r.startEtcdCluster(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	defer rival.Close()
	var ours, theirs []pair
	for i := range manyClients {
		own, err := c[i%len(c)].dial(ctx)
		if err != nil {
			return nil, err
		}
		defer own.Close()
		one, err1 := streamPair(ctx, own, strconv.Itoa(i))
		other, err2 := etcdPair(ctx, rival, strconv.Itoa(i))
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		ours, theirs = append(ours, one), append(theirs, other)
	}
	few, err1 := race("", []contender{{"etcd", theirs[:1]}}, contender{"1 client", ours[:1]})
	many, err2 := race(">= 1", []contender{{"etcd", theirs}}, contender{"64 clients on two members", ours})
	return append(few, many...), errors.Join(err1, err2)
}

func etcdPair(ctx context.Context, c *etcd.Client, key string) (pair, error) {
	session, err := concurrency.NewSession(c, concurrency.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	mutex := concurrency.NewMutex(session, key)
	return func() error {
		if err := mutex.Lock(ctx); err != nil {
			return err
		}
		return mutex.Unlock(ctx)
	}, nil
}

func (r *rig) startEtcdCluster(ctx context.Context) (_ *etcd.Client, stop func(), err error) {
	addresses, err := freeAddresses(2 * clusterSize)
	if err != nil {
		return nil, nil, err
	}
	var founders []string
	for i, peers := range addresses[clusterSize:] {
		founders = append(founders, fmt.Sprintf("etcd%d=http://%s", i, peers))
	}
	var stops []func()
	stop = func() {
		for _, stopOne := range stops {
			stopOne()
		}
	}
	for i, founder := range founders {
		name, peers, _ := strings.Cut(founder, "=")
		clients := "http://" + addresses[i]
		stopOne, err := startServer(ctx, addresses[i], "etcd", "--name", name, "--data-dir", filepath.Join(r.dir, name),
			"--listen-client-urls", clients, "--advertise-client-urls", clients,
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", strings.Join(founders, ","))
		if err != nil {
			stop()
			return nil, nil, err
		}
		stops = append(stops, stopOne)
	}
	c, err := etcd.New(etcd.Config{Endpoints: addresses[:clusterSize]})
	if err != nil {
		stop()
		return nil, nil, err
	}
	return c, stop, nil
}

func measureDatabaseTakeover(ctx context.Context, _ *rig, c cluster) (figures []figure, err error) {
	for _, event := range []struct {
		what, target string
		rounds       int
		strike       failure
	}{
		{"app killed", "250", 11, func(_ *member, app int) error { return syscall.Kill(app, syscall.SIGKILL) }},
		{"host lost", "11000", 3, func(holder *member, _ int) error { return holder.cmd.Process.Signal(syscall.SIGSTOP) }},
	} {
		var delays []float64
		for range event.rounds {
			if err := c.runApps(ctx); err != nil {
				return figures, err
			}
			delay, err := takeover(ctx, c[0], c[1], event.strike)
			if err != nil {
				return figures, err
			}
			delays = append(delays, milliseconds(delay))
		}
		figures = append(figures, figure{event.what + ", to the waiter's grant", delays, "ms", event.target})
	}
	return figures, nil
}
