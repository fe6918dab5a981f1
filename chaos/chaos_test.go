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
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testrelease"
)

const shortLease = 2 * time.Second

func TestMain(m *testing.M) {
	becomeChildIfAsked()
	// These tests mostly wait, and an app should not linger when it exits.
	if err := errors.Join(flag.Set("test.parallel", "7"), os.Setenv("GORACE", "atexit_sleep_ms=0")); err != nil {
		log.Fatal(err)
	}
	var err error
	if binaries, err = os.MkdirTemp("", "chaos-binaries"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

var (
	binaries      string
	presentBinary = sync.OnceValues(func() (string, error) { return build(binaries) })
	releaseBinary = sync.OnceValues(func() (string, error) { return testrelease.Build(binaries) })
)

func build(dir string, flags ...string) (string, error) {
	// Listing the sources keeps a cached pass from outliving a change to them.
	_ = filepath.WalkDir("..", func(_ string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	binary := filepath.Join(dir, "fwdsupervisor")
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", binary}, flags, []string{"../cmd/fwdsupervisor"})...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build: %w\n%s", err, out)
	}
	return binary, nil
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
	for _, name := range []string{"ip", "nft", "nsenter", "mkfs.xfs"} {
		if _, err := exec.LookPath(name); err != nil {
			missing(t, err)
		}
	}
	t.Parallel()
	get := presentBinary
	if len(buildFlags) > 0 {
		get = func() (string, error) { return build(t.TempDir(), buildFlags...) }
	}
	binary, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return setup{binary: binary, log: log, servers: 3, lease: shortLease, load: 0.05, stallWatcher: newStallWatcher(t), score: newScore(), say: t.Logf}
}

func newStallWatcher(t *testing.T) *stallWatcher {
	t.Helper()
	s, err := startStallWatcher()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.close(); err != nil {
			t.Error(err)
		}
	})
	return s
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

// The kinds of fault are dealt about once each. Those that the release bears come while it is upgraded.
func TestClusterSurvivesFaults(t *testing.T) {
	for _, log := range []string{onRaft, onPostgres} {
		for name, upgrading := range map[string]bool{log + " upgraded": true, log: false} {
			t.Run(name, func(t *testing.T) {
				s := newSetup(t, log)
				s.crowded = true
				faultKinds := slices.DeleteFunc(faultKindsOn(log), func(h faultKind) bool { return h.breaksRelease == upgrading })
				if upgrading {
					var err error
					if s.release, err = releaseBinary(); err != nil {
						t.Fatal(err)
					}
				}
				s.test(t, func(ctx context.Context, c *cluster) error { return c.runFaults(ctx, 1, len(faultKinds), faultKinds) })
				s.score.report(t.Logf)
			})
		}
	}
}

// The checks are not told of the cut, so to them the member is healthy.
func TestChecksFindADifferentCopyAndANeedlessFence(t *testing.T) {
	s := newSetup(t, onRaft)
	s.idle = true
	s.stallWatcher = &stallWatcher{} // which sees no stall
	s.test(t, func(ctx context.Context, c *cluster) error {
		c.later(c.watchVotes())
		locator, keys := c.members[c.servers], []string{"k"}
		if err := await(ctx, "the servers to have the votes", func() error {
			if votes, err := c.members[0].seesVotes(ctx); err != nil || len(votes.voters) != c.servers || slices.Contains(votes.voters, locator.name) {
				return fmt.Errorf("the voters are %s: %w", votes, err)
			}
			return c.compareCopies(ctx, keys)
		}); err != nil {
			return err
		}
		// Once its lease has lapsed, the locator shows its tables but not its maps.
		cutOff, err := locator.readCopy(ctx, keys)
		if err != nil {
			return err
		}
		wait.Sleep(ctx, c.lease/2) // so that the start is not in the window that is judged
		if err := c.net.Isolate(locator.host); err != nil {
			return err
		}
		finds := func(want error, check func() error) error {
			return await(ctx, "the verdict", func() error {
				if got := check(); !errors.Is(got, want) {
					return errors.Join(fmt.Errorf("it is not that: %w", want), got)
				}
				return nil
			})
		}
		visit := func(use func(context.Context, *client.Client) error) error {
			return c.members[0].visit(ctx, waitLimit, func(ctx context.Context, supervisor *client.Client, _ *client.Session) error {
				return use(ctx, supervisor)
			})
		}
		if err := await(ctx, "a write", func() error {
			return visit(func(ctx context.Context, supervisor *client.Client) error {
				_, err := supervisor.Map(mapName).Put(ctx, keys[0], "unseen")
				return err
			})
		}); err != nil {
			return err
		}
		unseenEntry := func() error {
			current, err := c.members[0].readCopy(ctx, keys)
			if err != nil {
				return err
			}
			return checkSame(current, cutOff)
		}
		unseenSession := func() error {
			return visit(func(ctx context.Context, _ *client.Client) error { return c.compareCopies(ctx, nil) })
		}
		return errors.Join(finds(errCopiesDiffer, unseenEntry), finds(errCopiesDiffer, unseenSession), finds(errNeedlessFence, c.checkFences))
	})
}

// withoutFencing returns a build flag under which a member gives up, and its app
// is killed, only an hour after its lease has passed to others.
func withoutFencing(t *testing.T) string {
	t.Helper()
	original, _ := filepath.Abs("../internal/base/roster/roster.go")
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
			round := []fault{{faultKind: isolation, victim: c.members[rand.N(c.servers)], other: c.members[c.servers].host, length: 2 * c.lease}}
			if _, err := c.inject(ctx, round); err != nil {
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
		if err = errors.Join(err, last.awaitGone()); err == nil && c.score.of(exits).String() != "exit status 0 ×25" {
			err = fmt.Errorf("the members ended with %s", c.score.of(exits))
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
			results <- m.visit(ctx, waitLimit, func(ctx context.Context, _ *client.Client, s *client.Session) error {
				j, err := c.dir.newJournal(m.name)
				if err != nil {
					return err
				}
				defer j.file.Close()
				for turn := 0; turn < turns && err == nil; turn++ {
					err = j.hold(ctx, s, []string{"k"}, waitLimit, func(uint64) error { return nil })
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
