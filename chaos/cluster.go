package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testnet"
)

const (
	onRaft     = "raft"
	onPostgres = "postgres"

	// patience is how long a cluster may take to form, to heal or to stop.
	patience = 45 * time.Second
	glance   = 50 * time.Millisecond
	founders = 3
)

// Servers take turns at these, so that each way of meeting trouble is tried.
var temperaments = [][]string{
	{"--restart=on-failure", "--restart-limit=1000"},
	{"--on-quorum-loss=suspend"},
	{},
}

// A setup describes a cluster.
type setup struct {
	binary  string
	log     string // onRaft or onPostgres
	servers int
	lease   time.Duration
	idle    bool // the apps do no work
	say     func(format string, args ...any)
}

type cluster struct {
	setup
	dir      stage
	net      *testnet.Network
	database *database // nil on raft
	members  []*member // the servers, and on raft then a locator, to which a vote can move
	cleanups []func() error

	mu       sync.Mutex
	cuts     int
	exits    tally
	problems []error
}

// run forms the cluster and hands it to use. It leaves nothing behind but,
// after a failure, the logs and journals.
func (s setup) run(ctx context.Context, use func(*cluster) error) error {
	dir, err := os.MkdirTemp("", "chaos-"+s.log)
	if err != nil {
		return err
	}
	c := &cluster{setup: s, dir: stage(dir), exits: tally{}}
	if err = c.build(); err == nil {
		err = c.awaitHealth(ctx)
	}
	if err == nil {
		err = use(c)
	}
	for i := len(c.cleanups) - 1; i >= 0; i-- {
		err = errors.Join(err, c.cleanups[i]())
	}
	if err = errors.Join(err, errors.Join(c.problems...)); err != nil {
		return fmt.Errorf("%w\nlogs and journals are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func (c *cluster) later(cleanup func() error) { c.cleanups = append(c.cleanups, cleanup) }

func (c *cluster) complain(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problems = append(c.problems, fmt.Errorf(format, args...))
}

func (c *cluster) build() (err error) {
	if err = c.dir.prepare(c.idle); err != nil {
		return err
	}
	if out, err := exec.Command(c.binary, "keygen", c.dir.path("secret")).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make a secret with %s: %w: %s", c.binary, err, out)
	}
	if c.net, err = testnet.New(); err != nil {
		return err
	}
	c.later(c.net.Close)
	for i := range c.servers {
		if err = c.addMember(fmt.Sprint("server", i+1), temperaments[i%len(temperaments)]); err != nil {
			return err
		}
	}
	joinFlag, err := c.buildLog()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, m := range c.members {
		m.serve(m.commandLine(joinFlag, self))
		c.later(m.abolish)
	}
	return nil
}

// buildLog returns the flag by which a member finds the others.
func (c *cluster) buildLog() (flag string, err error) {
	switch c.log {
	case onRaft:
		var locators []string
		for _, m := range c.members[:founders] {
			locators = append(locators, m.gossipAddr())
		}
		return "--locators=" + strings.Join(locators, ","), c.addMember(locatorName, nil)
	case onPostgres:
		if c.database, err = startDatabase(c.net); err != nil {
			return "", err
		}
		c.later(c.database.close)
		return "--database=" + c.database.url(), nil
	}
	return "", fmt.Errorf("the log is %s or %s, not %q", onRaft, onPostgres, c.log)
}

// awaitHealth returns once every app has done new work, and every member sees all as alive.
func (c *cluster) awaitHealth(ctx context.Context) error {
	for _, m := range c.members {
		_ = os.Remove(filepath.Join(m.home, workedFile))
	}
	return await(ctx, "the cluster to be whole", func() error {
		for _, m := range c.members {
			if err := m.health(ctx); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
		return nil
	})
}

func await(ctx context.Context, what string, obstacle func() error) error {
	for deadline := time.Now().Add(patience); ; sleep(ctx, glance) {
		err := obstacle()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
