package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

const clusterSize = 3

// A member is one server of a cluster on loopback. Its app only sleeps.
type member struct {
	rig
	name  string
	flags []string
	cmd   *exec.Cmd // nil while it is down
}

type cluster []*member

// withCluster founds a cluster with a secret and the default lease, and kills it afterwards.
func withCluster(measure func(context.Context, cluster) ([]figure, error)) func(context.Context, *rig) ([]figure, error) {
	return func(ctx context.Context, r *rig) ([]figure, error) {
		secret := filepath.Join(r.dir, "secret")
		addresses, err := freeAddresses(2 * clusterSize)
		if err := errors.Join(err, exec.CommandContext(ctx, r.binary, "keygen", secret).Run()); err != nil {
			return nil, err
		}
		var c cluster
		for i := range clusterSize {
			name := "server" + strconv.Itoa(i)
			m := &member{rig: rig{r.binary, filepath.Join(r.dir, name)}, name: name, flags: []string{
				"--name", name, "--secret-file", secret, "--locators", strings.Join(addresses[:clusterSize], ","),
				"--bind", addresses[i], "--peer-bind", addresses[clusterSize+i], "--", "sleep", "infinity",
			}}
			defer m.kill()
			c = append(c, m)
		}
		figures, err := measure(ctx, c)
		if err != nil {
			for _, m := range c {
				log, _ := os.ReadFile(m.dir + ".log")
				err = fmt.Errorf("%w\n%s:\n%s", err, m.name, log)
			}
		}
		return figures, err
	}
}

func (m *member) start(ctx context.Context) error {
	log, err := os.Create(m.dir + ".log")
	if err := errors.Join(err, os.MkdirAll(m.dir, 0o700)); err != nil {
		return err
	}
	defer log.Close()
	cmd := m.supervise(ctx, m.flags...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	m.cmd = cmd
	return nil
}

func (m *member) wait() error {
	defer func() { m.cmd = nil }()
	return m.cmd.Wait()
}

func (m *member) kill() {
	if m.cmd != nil {
		_ = m.cmd.Process.Kill() // It may have gone.
		_ = m.wait()
	}
}

func (m *member) ask(ctx context.Context, command string, reply any) error {
	out, err := exec.CommandContext(ctx, m.binary, command, "--json", "--socket", filepath.Join(m.dir, "api.sock")).Output()
	if err != nil {
		return err
	}
	return json.Unmarshal(out, reply)
}

// session returns a session, and the client to close.
func (m *member) session(ctx context.Context, options fwd.SessionOptions) (*fwd.Session, *fwd.Client, error) {
	c, err := m.dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, err := c.OpenSession(ctx, options)
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return session, c, nil
}

// whole starts the members that are down, and returns all, the leader first,
// once each sees all as ready voters.
func (c cluster) whole(ctx context.Context) (cluster, error) {
	for _, m := range c {
		if m.cmd == nil {
			if err := m.start(ctx); err != nil {
				return nil, err
			}
		}
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		name := c[0].leaderOfAll(ctx)
		leader := slices.IndexFunc(c, func(m *member) bool { return m.name == name })
		if leader >= 0 && !slices.ContainsFunc(c[1:], func(m *member) bool { return m.leaderOfAll(ctx) != name }) {
			return slices.Concat(c[leader:], c[:leader]), nil
		}
	}
	return nil, errors.New("the cluster did not become whole")
}

func (m *member) leaderOfAll(ctx context.Context) (leader string) {
	var rows []struct {
		Name, Status  string
		Voter, Leader bool
	}
	if m.ask(ctx, "members", &rows) != nil || len(rows) != clusterSize {
		return ""
	}
	for _, row := range rows {
		if !row.Voter || row.Status != "ready" {
			return ""
		}
		if row.Leader {
			leader = row.Name
		}
	}
	return leader
}
