// Chaos runs real clusters under faults or under a long steady load, and checks
// what their apps saw. docs/testing.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testrelease"
)

func main() {
	log.SetFlags(0)
	becomeChildIfAsked()
	if err := run(); err != nil {
		log.Fatal("FAIL\n", err)
	}
	log.Print("PASS")
}

// becomeChildIfAsked returns unless this process was started as an app or a stall watcher.
func becomeChildIfAsked() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == appCommand:
		err = runApp(args[1])
	case len(args) == 1 && args[0] == stallWatcherCommand:
		err = runStallWatcher()
	default:
		return
	}
	if err != nil {
		log.Fatal(os.Args[1], ": ", err)
	}
	os.Exit(0)
}

func run() (err error) {
	c := campaign{setup: setup{servers: 3}}
	flag.StringVar(&c.binary, "binary", "bin/fwdsupervisor", "the supervisor to test")
	logs := flag.String("logs", "raft,postgres", "these are tested side by side")
	flag.Uint64Var(&c.seed, "seed", uint64(rand.Uint32()), "picks the first cluster's schedule; the others count on from it")
	flag.IntVar(&c.faults, "faults", 100, "how many faults each log suffers, at least")
	flag.IntVar(&c.atOnce, "clusters", 2, "how many clusters run at once on each log")
	flag.DurationVar(&c.lease, "lease", 2*time.Second, "the members' lease")
	flag.Float64Var(&c.load, "load", 1, "scales the heavy clients and the large state")
	only := new(regexp.Regexp)
	flag.TextVar(only, "kinds", regexp.MustCompile(""), "a regular expression that picks kinds of fault by name")
	upgrades := flag.Bool("upgrade", true, "clusters begin on the last release")
	soakFor := flag.Duration("soak", 0, "in place of faults, look for leaks for so long")
	flag.Parse()
	if c.faults < 1 || c.atOnce < 1 || c.lease <= 0 || c.load <= 0 {
		return errors.New("-faults, -clusters, -lease and -load must be positive")
	}

	if *upgrades && *soakFor == 0 {
		dir, err := os.MkdirTemp("", "chaos-release")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if c.release, err = testrelease.Build(dir); err != nil {
			return err
		}
	}
	if c.stallWatcher, err = startStallWatcher(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.stallWatcher.close()) }()
	log.Print("seed ", c.seed)
	return runAll(c, strings.Split(*logs, ","), only, *soakFor)
}

// runAll stops all clusters at the first problem in any.
func runAll(template campaign, logs []string, only *regexp.Regexp, soakFor time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	for _, name := range logs {
		c := template
		c.log, c.score, c.say = name, newScore(), log.New(os.Stderr, name+": ", 0).Printf
		if c.faultKinds = slices.DeleteFunc(faultKindsOn(name), func(h faultKind) bool { return !only.MatchString(h.name) }); len(c.faultKinds) == 0 {
			fail(fmt.Errorf("-kinds %s picks none on %s", only, name))
			break
		}
		running.Go(func() {
			defer c.score.report(c.say)
			if soakFor == 0 {
				c.run(ctx, fail)
			} else if err := c.setup.run(ctx, func(c *cluster) error { return c.soak(ctx, soakFor) }); err != nil {
				fail(fmt.Errorf("%s: %w", name, err))
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}
