package directory_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

const sample = `<?xml version="1.0" encoding="UTF-8"?>
<!-- settings -->
<directory owner="ops" version="3">
  <node class="container" name="server">
    <node class="container" name="default">
      <node class="boolean" name="cluster-mode">
        <node-attribute name="value" value="true"/>
      </node>
      <!-- the port -->
      <node class="integer" name="port" unit="tcp">
        <node-attribute name="value" value="10334"/>
      </node>
    </node>
  </node>
</directory>
`

// A node is a Directory with all that it logs and publishes.
type node struct {
	*directory.Directory
	t        *testing.T
	config   directory.Config
	mu       sync.Mutex
	said     bytes.Buffer
	sessions map[string]chan struct{}
}

func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.said.Write(p)
}

func (n *node) output() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.said.String()
}

// newNode has the sessions a and b, and a file unless xml is empty.
func newNode(t *testing.T, url, xml string) *node {
	n := &node{t: t, sessions: map[string]chan struct{}{"a": make(chan struct{}), "b": make(chan struct{})}}
	n.config = directory.Config{
		File: filepath.Join(t.TempDir(), "directory.xml"), Redis: url, Mirror: true, Cluster: "test", Member: "here",
		Log:     slog.New(slog.NewTextHandler(n, nil)),
		Waiting: func(why string) { fmt.Fprintln(n, "waiting for", why) },
		Publish: func(event string, data any) {
			text, _ := json.Marshal(data)
			fmt.Fprintf(n, "%s %s\n", event, text)
		},
		SessionEnded: func(id string) (<-chan struct{}, error) {
			select {
			case <-n.sessions[id]:
			default:
				if n.sessions[id] != nil {
					return n.sessions[id], nil
				}
			}
			return nil, wire.Errorf(wire.NotFound, "no session %s", id)
		},
	}
	if xml != "" {
		n.edit(xml)
	}
	return n
}

func seeder(t *testing.T, url string) *node {
	n := newNode(t, url, sample)
	n.config.ForceLoad = url != ""
	return n
}

func (n *node) open() *node {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), 20*time.Second)
	defer cancel()
	d, err := directory.Open(ctx, n.config)
	check(n.t, err)
	n.Directory = d
	n.t.Cleanup(func() { _ = d.Close(context.Background()) })
	return n
}

func (n *node) close() { n.t.Helper(); check(n.t, n.Close(n.t.Context())) }

// do returns the reply's JSON, or the error's code and message.
func (n *node) do(op, params string, args ...any) string {
	reply, err := n.Do(n.t.Context(), "directory/"+op, fmt.Appendf(nil, params, args...))
	if err != nil {
		return fmt.Sprintf("%s: %v", wire.AsError(err).Code, err)
	}
	text, _ := json.Marshal(reply)
	return string(text)
}

func (n *node) want(op, params string, parts ...string) {
	n.t.Helper()
	contains(n.t, n.do(op, "%s", params), parts...)
}

func (n *node) await(op, params, part string) {
	n.t.Helper()
	eventually(n.t, func() string { return n.do(op, "%s", params) }, part)
}

func (n *node) file() string {
	data, _ := os.ReadFile(n.config.File)
	return string(data)
}

func (n *node) edit(xml string) { check(n.t, os.WriteFile(n.config.File, []byte(xml), 0o644)) }

func (n *node) backups() (all string) {
	names, _ := filepath.Glob(n.config.File + ".*.bak")
	for _, name := range names {
		data, _ := os.ReadFile(name)
		all += string(data)
	}
	return all
}

func (n *node) export() string {
	var out strings.Builder
	check(n.t, n.Export(n.t.Context(), &out))
	return out.String()
}

func command(t *testing.T, s *testredis.Server, args ...any) any {
	t.Helper()
	client := s.Client()
	defer client.Close()
	reply, err := client.Do(t.Context(), args...).Result()
	check(t, err)
	return reply
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("want %s in\n%.3000s", part, got)
		}
	}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%.3000s\nwant\n%.3000s", got, want)
	}
}

func eventually(t *testing.T, get func() string, part string) {
	t.Helper()
	got := get()
	for deadline := time.Now().Add(20 * time.Second); !strings.Contains(got, part) && time.Now().Before(deadline); got = get() {
		time.Sleep(5 * time.Millisecond)
	}
	contains(t, got, part)
}
