// Package testpg runs a private PostgreSQL server for a test or a benchmark.
package testpg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// User is the superuser, who needs no password, and the name of its database.
const User = "postgres"

const (
	waitLimit    = time.Minute
	portAttempts = 10
)

var errPortTaken = errors.New("the port is taken")

// Options adjust a server. The zero value is good.
type Options struct {
	// Settings override postgresql.conf. Unless they say otherwise, fsync is
	// off and max_prepared_transactions is 100.
	Settings map[string]string
	// Listen adds addresses to 127.0.0.1. Their subnets are trusted.
	Listen []string
}

// A Server is one cluster in a temporary folder. Its methods that start and
// stop it must not be called concurrently.
type Server struct {
	options  Options
	bin, dir string
	account  *syscall.Credential
	port     int
	process  *os.Process
	exited   chan struct{}
}

// Start returns once a new server accepts connections. The server lives until
// Close, or until this process ends.
func Start(options Options) (*Server, error) { return start(options, (*Server).create) }

func start(options Options, create func(*Server) error) (_ *Server, err error) {
	s := &Server{options: options}
	if s.bin, err = binDir(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "testpg"); err != nil {
		return nil, err
	}
	if err = s.leaveRoot(); err == nil {
		err = create(s)
	}
	if err == nil {
		err = s.startOnFreePort()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start PostgreSQL: %w", err), s.Close())
	}
	return s, nil
}

// startOnFreePort stays below the ports that the kernel hands out, so that no
// outgoing connection takes ours during a restart.
func (s *Server) startOnFreePort() (err error) {
	for range portAttempts {
		s.port = 10000 + rand.IntN(10000)
		if err = s.Restart(); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

// Port is the same on every address, and after a restart.
func (s *Server) Port() int { return s.port }

// Addr is the loopback HOST:PORT.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// URL connects as User. It has a query, so more parameters follow an "&".
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://%s@%s/%[1]s?sslmode=disable", User, s.Addr())
}

// Log is all that the server has written.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath())
	return string(text)
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "log") }

// Restart stops the server if it runs, and starts it with the same data.
func (s *Server) Restart() error {
	if err := s.Stop(); err != nil {
		return err
	}
	logged := len(s.Log())
	if err := s.spawn(); err != nil {
		return err
	}
	for deadline := time.Now().Add(waitLimit); time.Now().Before(deadline); {
		select {
		case <-s.exited:
			said := s.Log()[logged:]
			if strings.Contains(said, "Address already in use") {
				return errPortTaken
			}
			return fmt.Errorf("postgres exited:\n%s", said)
		case <-time.After(20 * time.Millisecond):
		}
		// Until our own server is ready, whatever answers on the port is another's.
		if strings.Contains(s.Log()[logged:], "database system is ready to accept") {
			return s.ping()
		}
	}
	return fmt.Errorf("postgres is not ready after %s:\n%s", waitLimit, s.Log())
}

func (s *Server) ping() error {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// Stop ends every session and the server, and keeps the data.
func (s *Server) Stop() error { return s.signal(syscall.SIGINT) }

// Close ends the server at once and removes its data.
func (s *Server) Close() error {
	return errors.Join(s.signal(syscall.SIGQUIT), os.RemoveAll(s.dir))
}

func (s *Server) signal(sig syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	_ = s.process.Signal(sig) // fails only if it has exited
	select {
	case <-s.exited:
		return nil
	case <-time.After(waitLimit):
		return errors.Join(fmt.Errorf("postgres did not stop within %s", waitLimit), s.process.Kill())
	}
}
