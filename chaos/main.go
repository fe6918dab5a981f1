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
	"strings"
	"sync"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	becomeAppIfAsked()
	if err := run(); err != nil {
		log.Fatal("FAIL\n", err)
	}
	log.Print("PASS")
}

func run() error {
	binary := flag.String("binary", "bin/fwdsupervisor", "the supervisor to test")
	logs := flag.String("logs", "raft,postgres", "a cluster is run on each, side by side")
	seed := flag.Uint64("seed", uint64(rand.Uint32()), "picks the schedule")
	faults := flag.Int("faults", 100, "how many faults each cluster suffers, at least")
	lease := flag.Duration("lease", 2*time.Second, "the members' lease")
	soakFor := flag.Duration("soak", 0, "in place of faults, look for leaks for so long")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	log.Print("seed ", *seed)
	names := strings.Split(*logs, ",")
	errs := make([]error, len(names))
	var running sync.WaitGroup
	for i, name := range names {
		s := setup{binary: *binary, log: name, servers: 3, lease: *lease, say: log.New(os.Stderr, name+": ", 0).Printf}
		running.Go(func() {
			err := s.run(ctx, func(c *cluster) error {
				if *soakFor > 0 {
					return c.soak(ctx, *soakFor)
				}
				return c.torment(ctx, *seed, *faults)
			})
			if err != nil {
				errs[i] = fmt.Errorf("%s, seed %d: %w", name, *seed, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
