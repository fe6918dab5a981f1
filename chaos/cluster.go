package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
)

const (
	onRaft     = "raft"
	onPostgres = "postgres"

	// waitLimit is how long a cluster may take to form, to heal or to stop.
	waitLimit    = 45 * time.Second
	pollInterval = 50 * time.Millisecond
	founders     = 3
	clock        = "15:04:05.000"
)

// Servers take turns at these, so that each way of meeting trouble is tried.
var temperaments = [][]string{
	{"--restart=on-failure", "--restart-limit=1000"},
	{suspendFlag},
	{},
}

// A setup describes a cluster.
type setup struct {
	binary  string
	release string // if set, the members begin with this binary
	log     string // onRaft or onPostgres
	servers int
	lease   time.Duration
	load    float64 // scales the heavy clients
	idle    bool    // the apps do no work, and the disks have no fault
	crowded bool    // other work fills the machine, so slowness is reported and not judged

	stallWatcher *stallWatcher
	score        *score
	say          func(format string, args ...any)
}

type cluster struct {
	setup
	dir      stage
	net      *testnet.Network
	database *database // nil on raft
	members  []*member // the servers, and on raft then a locator, to which a vote can move
	cleanups []func() error
	account  *account
	timeline *log.Logger // what was done to the cluster, and seen of it

	bulkWrites atomic.Int64

	mu       sync.Mutex
	cuts     int
	problems []error
}

// run forms the cluster and hands it to use. It leaves nothing behind but,
// after a failure, the timeline, logs and journals.
func (s setup) run(ctx context.Context, use func(*cluster) error) error {
	dir, err := os.MkdirTemp("", "chaos-"+s.log)
	if err != nil {
		return err
	}
	c := &cluster{setup: s, dir: stage(dir), account: newAccount(s.lease)}
	if err = c.build(); err == nil {
		err = c.awaitHealth(ctx)
	}
	if err == nil {
		err = use(c)
	}
	for i := len(c.cleanups) - 1; i >= 0; i-- {
		err = errors.Join(err, c.cleanups[i]())
	}
	if err = errors.Join(err, c.takeProblems()); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe timeline, logs and journals are in %s", err, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (c *cluster) later(cleanup func() error) { c.cleanups = append(c.cleanups, cleanup) }

func (c *cluster) complain(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problems = append(c.problems, fmt.Errorf(format, args...))
}

func (c *cluster) takeProblems() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := errors.Join(c.problems...)
	c.problems = nil
	return err
}

func (c *cluster) build() (err error) {
	if err = c.dir.prepare(c.idle); err != nil {
		return err
	}
	timeline, err := os.Create(c.dir.path("timeline"))
	if err != nil {
		return err
	}
	c.later(timeline.Close)
	c.timeline = log.New(timeline, "", log.Ltime|log.Lmicroseconds)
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
		c.account.noteFault(time.Now(), m.name)
		if c.release != "" {
			m.old.Store(true)
			c.account.runsRelease(m.name, time.Time{})
		}
		m.serve(m.arguments(joinFlag, self))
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

// awaitHealth returns once every app has done new work, and every member has a fresh lease
// and sees all as alive.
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
		c.account.allWell(time.Now())
		c.timeline.Print("all are well")
		return nil
	})
}

func await(ctx context.Context, what string, obstacle func() error) error {
	for began := time.Now(); ; wait.Sleep(ctx, pollInterval) {
		err := obstacle()
		if err == nil {
			return nil
		}
		if waited := time.Since(began); ctx.Err() != nil || waited > waitLimit {
			return fmt.Errorf("waited %s for %s: %w", waited.Round(time.Second), what, err)
		}
	}
}
