package directory_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

// with adds pairs of a name and a value to a URL.
func with(address string, pairs ...string) string {
	u, _ := url.Parse(address)
	query := u.Query()
	for ; len(pairs) > 0; pairs = pairs[2:] {
		query.Set(pairs[0], pairs[1])
	}
	u.RawQuery = query.Encode()
	return u.String()
}

func certified(s *testredis.Server) string {
	return with(s.URL(), "tls_ca_file", s.CAFile(), "tls_cert_file", s.CertFile(), "tls_key_file", s.KeyFile())
}

func refusal(t *testing.T, address string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := directory.Open(ctx, newNode(t, address, "").config)
	if ctx.Err() != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(err)
}

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	server := func(t *testing.T, o testredis.Options) *testredis.Server {
		o.TLS, o.ClientCertificates = true, true
		return testredis.New(t, o)
	}
	// Sentinel and Cluster give the primary's address as 127.0.0.1.
	for name, start := range map[string]func(*testing.T) *testredis.Server{
		"one server": func(t *testing.T) *testredis.Server { return server(t, testredis.Options{}) },
		"a cluster with the name in the URL": func(t *testing.T) *testredis.Server {
			return server(t, testredis.Options{Cluster: true, Host: "localhost"})
		},
		"a primary with its own name": func(t *testing.T) *testredis.Server {
			return server(t, testredis.Options{Host: "localhost", SentinelOf: server(t, testredis.Options{})})
		},
		"a primary with the Sentinel's name": func(t *testing.T) *testredis.Server {
			return server(t, testredis.Options{Host: "localhost", SentinelOf: server(t, testredis.Options{Host: "localhost"})})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			seeder(t, certified(s)).open().want("set", `{"path":"/a"}`, `{"version":4}`)
			contains(t, refusal(t, with(s.URL(), "tls_ca_file", s.CAFile())), "certificate required", "tls_cert_file")
			contains(t, refusal(t, with(certified(s), "tls_ca_file", "")), "unknown authority")
		})
	}
	t.Run("a primary with neither name", func(t *testing.T) {
		t.Parallel()
		s := server(t, testredis.Options{Host: "localhost", SentinelOf: server(t, testredis.Options{Host: "other.invalid"})})
		contains(t, refusal(t, certified(s)), "failed to verify certificate")
	})
}

func TestAClientCertificateIsReadForEachConnection(t *testing.T) {
	t.Parallel()
	s := testredis.New(t, testredis.Options{TLS: true, ClientCertificates: true})
	cert, _ := os.ReadFile(s.CertFile())
	key, _ := os.ReadFile(s.KeyFile())
	both := filepath.Join(t.TempDir(), "client.pem")
	check(t, os.WriteFile(both, append(cert, key...), 0o600))
	n := seeder(t, with(s.URL(), "tls_ca_file", s.CAFile(), "tls_cert_file", both)).open()
	check(t, os.Rename(both, both+".away"))
	command(t, s, "CLIENT", "KILL", "TYPE", "normal")
	n.await("status", "", both)
	check(t, os.Rename(both+".away", both))
	n.await("status", "", `"stale":false`)
}

func TestTLSFilesAreChecked(t *testing.T) {
	text := newNode(t, "", sample).config.File
	for address, want := range map[string]string{
		"redis://127.0.0.1?tls_ca_file=" + text:           "rediss://",
		"rediss://127.0.0.1?tls_ca_file=" + text:          "no PEM certificate",
		"rediss://127.0.0.1?tls_ca_file=" + text + ".new": "no such file",
		"rediss://127.0.0.1?tls_cert_file=" + text:        "cannot load the client certificate " + text,
		"rediss://127.0.0.1?tls_key_file=" + text:         "needs tls_cert_file",
	} {
		contains(t, fmt.Sprint(directory.Config{Redis: address}.Validate()), want)
	}
}

// documentedUser makes the manual's user on s, and returns its commands.
func documentedUser(t *testing.T, s *testredis.Server, more ...any) (commands []string) {
	manual, err := os.ReadFile("../docs/directory.md")
	check(t, err)
	var args []any
	for _, word := range strings.Fields(string(regexp.MustCompile("ACL SETUSER [^`]*").Find(manual))) {
		if name, ok := strings.CutPrefix(word, "+"); ok {
			commands = append(commands, name)
		}
		args = append(args, word)
	}
	command(t, s, append(args, more...)...)
	command(t, s, "CONFIG", "RESETSTAT")
	return commands
}

func asUser(address string) string { return strings.Replace(address, "://", "://fwd:PASSWORD@", 1) }

func TestTheDocumentedACLIsEnoughAndAllUsed(t *testing.T) {
	t.Parallel()
	single, cluster := testredis.New(t, testredis.Options{}), testredis.New(t, testredis.Options{Cluster: true})
	commands := documentedUser(t, single)
	documentedUser(t, cluster, "+cluster|slots")
	for _, s := range []*testredis.Server{single, cluster} {
		for name, story := range map[string]func(*testing.T, *node){"writes": writes, "locks": locks, "imports": imports} {
			n := seeder(t, asUser(s.URL()))
			n.config.Cluster = name
			story(t, n.open())
		}
	}
	converge(t, seeder(t, asUser(single.URL())).open())
	behind := newNode(t, asUser(single.URL()), "").open()
	seeder(t, asUser(single.URL())).open().want("set", `{"path":"/a"}`, `{"version":4}`)
	eventually(t, behind.file, `version="4"`)
	for _, name := range commands {
		awaitAnswer(t, single, "cmdstat_"+name+":", "INFO", "commandstats")
	}
	same(t, answer(single, "KEYS", "*clock"), "[] <nil>")

	documentedUser(t, single, "+select")
	sentinel := testredis.New(t, testredis.Options{SentinelOf: single})
	locks(t, seeder(t, with(sentinel.URL(), "db", "2", "username", "fwd", "password", "PASSWORD")).open())
}

func TestLocksExpireByTheSameClockWithoutTIME(t *testing.T) {
	redis, full, _ := pair(t, testredis.Options{})
	documentedUser(t, redis)
	p := newProxy(t, redis)
	limited := newNode(t, asUser(p.url), "")
	limited.config.Lease = time.Second
	full.want("lock", `{"session":"a","path":"/full"}`, "{}")
	limited.open().want("set", `{"path":"/full/x"}`, "locked:")
	limited.want("lock", `{"session":"a","path":"/limited"}`, "{}")
	full.want("set", `{"path":"/limited/x"}`, "locked:")
	p.cut.Store(true)
	full.await("set", `{"path":"/limited/x"}`, `{"version":4}`)
}
