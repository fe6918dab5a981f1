package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	etcd "go.etcd.io/etcd/client/v3"
)

// advisoryPair uses prepared statements, and no context, which pgx would have to watch.
func advisoryPair(conn *pgx.Conn, key int) pair {
	return func() error {
		_, err := conn.Exec(context.Background(), "select pg_advisory_lock($1)", key)
		if err == nil {
			_, err = conn.Exec(context.Background(), "select pg_advisory_unlock($1)", key)
		}
		return err
	}
}

var releaseIfOwn = redis.NewScript(`if redis.call("get", KEYS[1]) == ARGV[1] then return redis.call("del", KEYS[1]) end return 0`)

func redisPair(c *redis.Client, key string) pair {
	ctx, round := context.Background(), 0
	return func() error {
		round++
		owner := strconv.Itoa(round)
		taken, err1 := c.SetNX(ctx, key, owner, time.Minute).Result()
		freed, err2 := releaseIfOwn.Run(ctx, c, []string{key}, owner).Bool()
		if err := errors.Join(err1, err2); err != nil || taken && freed {
			return err
		}
		return fmt.Errorf("lock %q was not taken and freed", key)
	}
}

func (r *rig) startRedis(ctx context.Context) (_ *redis.Client, stop func(), err error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, nil, err
	}
	host, port, _ := net.SplitHostPort(addresses[0])
	stop, err = startServer(ctx, addresses[0], "redis-server", "--bind", host, "--port", port, "--dir", r.dir, "--save", "", "--appendonly", "no")
	if err != nil {
		return nil, nil, err
	}
	// Without timeouts it sets no deadline for each call.
	return redis.NewClient(&redis.Options{Addr: addresses[0], PoolSize: manyClients, ReadTimeout: -2, WriteTimeout: -2}), stop, nil
}

func (r *rig) startEtcd(ctx context.Context) (_ *etcd.Client, stop func(), err error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, nil, err
	}
	clients, peers := "http://"+addresses[0], "http://"+addresses[1]
	stop, err = startServer(ctx, addresses[0], "etcd", "--data-dir", filepath.Join(r.dir, "etcd"),
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	if err != nil {
		return nil, nil, err
	}
	c, err := etcd.New(etcd.Config{Endpoints: []string{clients}})
	if err != nil {
		stop()
		return nil, nil, err
	}
	return c, stop, nil
}

// startServer returns once the program listens on address.
func startServer(ctx context.Context, address, program string, args ...string) (stop func(), err error) {
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return stop, nil
		}
	}
	stop()
	return nil, fmt.Errorf("%s does not listen on %s:\n%s", program, address, &output)
}
