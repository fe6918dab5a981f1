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
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// request reads one reply, on a connection of its own.
func request(ctx context.Context, dial func() (net.Conn, error), method, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() }}
	resp, err := (&http.Client{Transport: transport, Timeout: patience}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s gave %s: %s", path, resp.Status, body)
	}
	return body, err
}

// call is for the operations that the Go client leaves to administrators.
func (m *member) call(ctx context.Context, method, op string, reply any) error {
	body, err := request(ctx, func() (net.Conn, error) { return net.Dial("unix", m.socket()) }, method, "/v1/"+op)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// seesAlive lists the members that are alive in m's view.
func (m *member) seesAlive(ctx context.Context) (names []string, err error) {
	var rows []struct{ Name, State string }
	err = m.call(ctx, http.MethodGet, "members", &rows)
	for _, row := range rows {
		if row.State == "alive" {
			names = append(names, row.Name)
		}
	}
	return names, err
}

func (m *member) health(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(m.home, workedFile)); err != nil && m.name != locatorName && !m.cluster.idle {
		return errors.New("its app does no work")
	}
	var status struct{ State string }
	if err := m.call(ctx, http.MethodGet, "status", &status); err != nil {
		return err
	}
	if status.State != "running" {
		return fmt.Errorf("it is %s", status.State)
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
