package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testpg"
)

const shortLease = 2 * time.Second

func TestMain(m *testing.M) {
	becomeAppIfAsked()
	// These tests mostly wait, and an app should not linger when it exits.
	if err := errors.Join(flag.Set("test.parallel", "4"), os.Setenv("GORACE", "atexit_sleep_ms=0")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// missing skips the test, except in CI, where a skip would go unnoticed.
func missing(t *testing.T, what any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("cannot run: ", what)
	}
	t.Skip("cannot run: ", what)
}

// newSetup makes the test a long one, and builds the supervisor for it.
func newSetup(t *testing.T, log string, buildFlags ...string) setup {
	t.Helper()
	if testing.Short() {
		t.Skip("not a short test")
	}
	if os.Geteuid() != 0 {
		missing(t, "needs root")
	}
	for _, name := range []string{"ip", "nft", "nsenter"} {
		if _, err := exec.LookPath(name); err != nil {
			missing(t, err)
		}
	}
	t.Parallel()
	// Listing the sources keeps a cached pass from outliving a change to them.
	_ = filepath.WalkDir("..", func(_ string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	binary := filepath.Join(t.TempDir(), "fwdsupervisor")
	build := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", binary}, buildFlags...), "../cmd/fwdsupervisor")...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build: %v\n%s", err, out)
	}
	return setup{binary: binary, log: log, servers: 3, lease: shortLease, say: t.Logf}
}

func (s setup) test(t *testing.T, use func(context.Context, *cluster) error) {
	t.Helper()
	err := s.run(t.Context(), func(c *cluster) error { return use(t.Context(), c) })
	if errors.Is(err, testpg.ErrNotInstalled) {
		missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func TestClusterSurvivesFaults(t *testing.T) {
	for _, log := range []string{onRaft, onPostgres} {
		t.Run(log, func(t *testing.T) {
			newSetup(t, log).test(t, func(ctx context.Context, c *cluster) error {
				return c.torment(ctx, 1, len(harmsOn(log)))
			})
		})
	}
}

// withoutFencing returns a build flag under which a member gives up, and its app
// is killed, only an hour after its lease has passed to others.
func withoutFencing(t *testing.T) string {
	t.Helper()
	original, _ := filepath.Abs("../internal/roster/roster.go")
	source, err := os.ReadFile(original)
	deadlines := regexp.MustCompile(`func (LapseAfter|KillAfter)\(.*\{ return `)
	if err != nil || len(deadlines.FindAll(source, -1)) != 2 {
		t.Fatalf("the two deadlines are not in %s: %v", original, err)
	}
	dir := t.TempDir()
	changed, overlay := filepath.Join(dir, "roster.go"), filepath.Join(dir, "overlay.json")
	text, _ := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	if err := errors.Join(
		os.WriteFile(changed, deadlines.ReplaceAll(source, []byte("${0}time.Hour + ")), 0o600),
		os.WriteFile(overlay, text, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return "-overlay=" + overlay
}

func TestCheckerFindsTwoHoldersWithoutFencing(t *testing.T) {
	newSetup(t, onRaft, withoutFencing(t)).test(t, func(ctx context.Context, c *cluster) error {
		// An app holds a seat most of the time, so the first try seldom misses.
		for range 10 {
			round := []fault{{harm: isolation, victim: c.members[rand.N(c.servers)], length: 2 * c.lease}}
			if err := c.suffer(ctx, round, tally{}); err != nil {
				return err
			}
			events, err := c.dir.events()
			if err != nil {
				return err
			}
			if verdict := checkHistories(events); errors.Is(verdict, errTwoHolders) {
				t.Log(verdict)
				return nil
			}
			if err := c.awaitHealth(ctx); err != nil {
				return err
			}
		}
		return errors.New("the checker found no two holders")
	})
}

func TestTwentyFiveMembersFormLockAndLeave(t *testing.T) {
	s := newSetup(t, onRaft)
	s.servers, s.lease, s.idle = 24, 20*time.Second, true
	s.test(t, func(ctx context.Context, c *cluster) error {
		if err := lockThroughAll(ctx, c); err != nil {
			return err
		}
		last := c.members[c.servers]
		for _, m := range c.members[:c.servers] {
			m.retire(syscall.SIGTERM)
		}
		for _, m := range c.members[:c.servers] {
			if err := m.awaitGone(); err != nil {
				return err
			}
		}
		// Well within a lease, so none of them has merely failed.
		leaving, cancel := context.WithTimeout(ctx, c.lease/2)
		defer cancel()
		err := await(leaving, "the servers to be recorded as gone", func() error {
			if alive, err := last.seesAlive(ctx); err != nil || strings.Join(alive, " ") != last.name {
				return fmt.Errorf("%v are alive: %w", alive, err)
			}
			return nil
		})
		last.retire(syscall.SIGTERM)
		if err = errors.Join(err, last.awaitGone()); err == nil && c.exits.String() != "exit status 0 ×25" {
			err = fmt.Errorf("the members ended with %s", c.exits)
		}
		return err
	})
}

// lockThroughAll has all servers contend for one lock.
func lockThroughAll(ctx context.Context, c *cluster) error {
	const turns = 5
	results := make(chan error)
	for _, m := range c.members[:c.servers] {
		go func() {
			results <- m.visit(ctx, patience, func(ctx context.Context, _ *client.Client, s *client.Session) error {
				j, err := c.dir.newJournal(m.name)
				if err != nil {
					return err
				}
				defer j.file.Close()
				for turn := 0; turn < turns && err == nil; turn++ {
					err = j.hold(ctx, s, []string{"k"}, patience, func(uint64) error { return nil })
				}
				return err
			})
		}()
	}
	var err error
	for range c.servers {
		err = errors.Join(err, <-results)
	}
	events, readErr := c.dir.events()
	if grants := len(holdsOf(events)); grants != turns*c.servers {
		err = errors.Join(err, fmt.Errorf("%d grants were recorded", grants))
	}
	return errors.Join(err, readErr, checkHistories(events))
}
