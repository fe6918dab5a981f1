package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

type failoverMode string

const (
	byFile     failoverMode = "file"
	onRaft     failoverMode = "raft"
	onDatabase failoverMode = "database"
)

// A group is servers of which one is live. Each app's first act is to write its
// server's number and its own pid to a pipe.
type group struct {
	mode     failoverMode
	servers  cluster
	pipe     *os.File
	starts   *bufio.Reader
	postgres *testpg.Server
	live     *member
	app      int
}

func (mode failoverMode) newGroup(r *rig, lease time.Duration) (*group, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return nil, err
	}
	g, pipe := &group{mode: mode}, filepath.Join(dir, "starts")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		return nil, err
	}
	if g.pipe, err = os.OpenFile(pipe, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	g.starts = bufio.NewReader(g.pipe)
	servers, err := g.describe(dir)
	if err != nil {
		return nil, errors.Join(err, g.pipe.Close())
	}
	for i, flags := range servers {
		name := "server" + strconv.Itoa(i)
		g.servers = append(g.servers, &member{rig: rig{r.binary, filepath.Join(dir, name)}, name: name, flags: slices.Concat(flags, []string{
			"--name", name, "--lease", lease.String(), "--", "sh", "-c", `echo "$1" $$ >"$2"; exec sleep infinity`, "app", strconv.Itoa(i), pipe,
		})})
	}
	return g, nil
}

// describe returns each server's flags for the mode.
func (g *group) describe(dir string) (servers [][]string, err error) {
	switch g.mode {
	case byFile:
		return slices.Repeat([][]string{{"--standby-file", filepath.Join(dir, "standby"), "--data-dir", filepath.Join(dir, "data")}}, 2), nil
	case onDatabase:
		if g.postgres, err = testpg.Start(testpg.Options{Settings: map[string]string{"fsync": "on"}}); err != nil {
			return nil, err
		}
		return slices.Repeat([][]string{{"--standby-group", "bench", "--database", g.postgres.URL()}}, 2), nil
	}
	addresses, err := freeAddresses(2 * clusterSize)
	for i := 0; i < clusterSize && err == nil; i++ {
		servers = append(servers, []string{
			"--standby-group", "bench", "--locators", strings.Join(addresses[:clusterSize], ","),
			"--bind", addresses[i], "--peer-bind", addresses[clusterSize+i],
		})
	}
	return servers, err
}

func (g *group) close() {
	for _, m := range g.servers {
		m.kill()
	}
	_ = g.pipe.Close()
	if g.postgres != nil {
		_ = g.postgres.Close()
	}
}

func (g *group) awaitApp(limit time.Duration) error {
	var server int
	_ = g.pipe.SetReadDeadline(time.Now().Add(limit)) // a pipe can have one
	if _, err := fmt.Fscanln(g.starts, &server, &g.app); err != nil {
		return fmt.Errorf("no app started: %w", err)
	}
	g.live = g.servers[server]
	return nil
}

// settle starts the servers that are down, and returns once one is live and the others can take over.
func (g *group) settle(ctx context.Context) error {
	for _, m := range g.servers {
		if m.cmd == nil {
			if err := m.start(ctx); err != nil {
				return err
			}
		}
	}
	if g.live == nil {
		if err := g.awaitApp(15 * time.Second); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if !slices.ContainsFunc(g.servers, func(m *member) bool { return !g.settled(ctx, m) }) {
			return nil
		}
	}
	return errors.New("the servers did not settle as one live and its backups")
}

func (g *group) settled(ctx context.Context, m *member) bool {
	var status struct{ State string }
	if m.ask(ctx, "status", &status) != nil || status.State != map[bool]string{true: "running", false: "standby"}[m == g.live] {
		return false
	}
	type row struct{ Voter bool }
	var rows []row
	return g.mode != onRaft || m.ask(ctx, "members", &rows) == nil && slices.Equal(rows, slices.Repeat([]row{{true}}, clusterSize))
}
