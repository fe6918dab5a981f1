package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// freshLease is the part of its lease that a member has left if it has missed no renewal.
const freshLease = 0.7

// request reads one reply, on a connection of its own.
func request(ctx context.Context, dial func() (net.Conn, error), method, path, body string, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() }}
	resp, err := (&http.Client{Transport: transport, Timeout: waitLimit}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		var refusal struct{ Error *client.Error }
		if json.NewDecoder(resp.Body).Decode(&refusal) == nil && refusal.Error != nil {
			return fmt.Errorf("%s: %w", path, refusal.Error)
		}
		return fmt.Errorf("%s gave %s", path, resp.Status)
	}
	return read(resp.Body)
}

func dialer(socket string) func() (net.Conn, error) {
	return func() (net.Conn, error) { return net.Dial("unix", socket) }
}

// discard spends no time on a long reply, which would be taken from the members.
func discard(ctx context.Context, socket, method, op, body string) error {
	return request(ctx, dialer(socket), method, "/v1/"+op, body, func(reply io.Reader) error {
		_, err := io.Copy(io.Discard, reply)
		return err
	})
}

// call is for the operations that the Go client leaves to administrators.
func (m *member) call(ctx context.Context, method, op string, reply any) error {
	return request(ctx, dialer(m.socket()), method, "/v1/"+op, "", func(body io.Reader) error { return json.NewDecoder(body).Decode(reply) })
}

type memberRow struct {
	Name, State   string
	Voter, Leader bool
}

// seesAlive lists the members that are alive in m's view.
func (m *member) seesAlive(ctx context.Context) (names []string, err error) {
	var rows []memberRow
	err = m.call(ctx, http.MethodGet, "members", &rows)
	for _, row := range rows {
		if row.State == "alive" {
			names = append(names, row.Name)
		}
	}
	return names, err
}

func (m *member) seesVotes(ctx context.Context) (voteView, error) {
	var rows []memberRow
	err := m.call(ctx, http.MethodGet, "members", &rows)
	votes := voteView{at: time.Now()}
	for _, row := range rows {
		if row.Voter {
			votes.voters = append(votes.voters, row.Name)
		}
		if row.Leader {
			votes.leader = row.Name
		}
	}
	return votes, err
}

func (m *member) health(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(m.home, workedFile)); err != nil && m.name != locatorName && !m.cluster.idle {
		return errors.New("its app does no work")
	}
	var status struct {
		State     string
		Version   int     `json:"cluster_version"`
		LeaseLeft float64 `json:"lease_left"`
	}
	if err := m.call(ctx, http.MethodGet, "status", &status); err != nil {
		return err
	}
	switch c := m.cluster; {
	case status.State != "running":
		return fmt.Errorf("it is %s", status.State)
	case status.LeaseLeft < freshLease*c.lease.Seconds():
		return fmt.Errorf("only %.2f s of its lease are left", status.LeaseLeft)
	case c.release != "" && len(c.oldMembers()) == 0 && status.Version != roster.LatestVersion:
		return fmt.Errorf("all are upgraded, and its cluster has version %d", status.Version)
	}
	alive, err := m.seesAlive(ctx)
	if err == nil && len(alive) != len(m.cluster.members) {
		err = fmt.Errorf("it sees only %v", alive)
	}
	return err
}

func (m *member) inDoubt(ctx context.Context) (ids []string, err error) {
	var list struct{ Transactions []struct{ ID, State string } }
	err = m.call(ctx, http.MethodPost, "tx/list", &list)
	for _, tx := range list.Transactions {
		if tx.State == "in-doubt" {
			ids = append(ids, tx.ID)
		}
	}
	return ids, err
}

// visit gives use a session on m, for a limited time.
func (m *member) visit(ctx context.Context, limit time.Duration, use func(context.Context, *client.Client, *client.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	supervisor, err := client.Dial(ctx, m.socket())
	if err != nil {
		return err
	}
	defer supervisor.Close()
	session, err := supervisor.OpenSession(ctx, client.SessionOptions{Name: "administrator"})
	if err != nil {
		return err
	}
	return use(ctx, supervisor, session)
}
