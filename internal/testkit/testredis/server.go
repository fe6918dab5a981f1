// Package testredis runs a private Redis server for a test or a benchmark.
package testredis

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	waitLimit    = 30 * time.Second
	portAttempts = 10
)

// ErrNotInstalled is Start's error on a machine without the server.
var ErrNotInstalled = errors.New("needs Debian's redis-server package")

var errPortTaken = errors.New("the port is taken")

// Options adjust a server. The zero value keeps nothing across a restart.
type Options struct {
	// AppendOnly puts every write on disk before its reply.
	AppendOnly bool
	Password   string
	// TLS serves nothing else, with a certificate for Host from the authority in CAFile.
	TLS bool
	// ClientCertificates makes a server with TLS ask each client for one from that authority.
	ClientCertificates bool
	// Host is the server's name in its URL and certificate, if that is not 127.0.0.1.
	Host string
	// Cluster makes a Redis Cluster of this one node.
	Cluster bool
	// SentinelOf makes a Sentinel that watches that server as "main".
	SentinelOf *Server
	// Dump is the file that the server starts from, if it exists, and that SAVE writes.
	Dump string
	// Config is further lines of redis.conf.
	Config []string
}

// A Server is one redis-server in a temporary folder. Its methods that start
// and stop it must not be called concurrently.
type Server struct {
	options  Options
	bin, dir string
	port     int
	tls      *tls.Config
	process  *os.Process
	exited   chan struct{}
}

// Start returns once a new server accepts connections. The server lives until
// Close, or until this process ends.
func Start(options Options) (_ *Server, err error) {
	s := &Server{options: options}
	if s.bin, err = exec.LookPath("redis-server"); err != nil {
		return nil, ErrNotInstalled
	}
	if s.dir, err = os.MkdirTemp("", "testredis"); err != nil {
		return nil, err
	}
	if err := s.create(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start Redis: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) create() (err error) {
	if s.options.TLS {
		if err := s.writeCertificate(); err != nil {
			return err
		}
	}
	// This port and the cluster bus, 10000 above, are below those that the kernel
	// hands out, so no outgoing connection takes them during a restart.
	for range portAttempts {
		s.port = 20000 + rand.IntN(2500)
		if err = s.Restart(); !errors.Is(err, errPortTaken) {
			break
		}
	}
	if err == nil && s.options.Cluster {
		return s.formCluster()
	}
	return err
}

// Port is the same after a restart.
func (s *Server) Port() int { return s.port }

// Addr is the loopback HOST:PORT.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// Client returns a new client of this very server, for the caller to close.
func (s *Server) Client() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.Addr(), Password: s.options.Password, TLSConfig: s.tls})
}

// Log is all that the server has written.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

// Restart stops the server if it runs, and starts it with what it has on disk:
// the append-only file, or else the last SAVE, or else nothing.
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
			if strings.Contains(s.Log()[logged:], "Address already in use") {
				return errPortTaken
			}
			return fmt.Errorf("redis-server exited:\n%s", s.Log()[logged:])
		case <-time.After(5 * time.Millisecond):
		}
		if said := s.Log()[logged:]; strings.Contains(said, "Ready to accept") || strings.Contains(said, "+monitor") {
			return nil
		}
	}
	return fmt.Errorf("redis-server is not ready after %s:\n%s", waitLimit, s.Log())
}

func (s *Server) spawn() error {
	config := filepath.Join(s.dir, "redis.conf")
	if err := os.WriteFile(config, []byte(strings.Join(s.config(), "\n")+"\n"), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(s.bin, config)
	if s.options.SentinelOf != nil {
		cmd.Args = append(cmd.Args, "--sentinel")
	}
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		runtime.LockOSThread() // the death signal is tied to this thread
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	err := <-started
	s.process, s.exited = cmd.Process, exited
	return err
}

// Signal sends SIGSTOP or SIGCONT, say, to make the server hang and go on.
func (s *Server) Signal(sig syscall.Signal) error { return s.process.Signal(sig) }

// Stop shuts the server down in good order.
func (s *Server) Stop() error { return s.end(syscall.SIGTERM) }

// Kill ends the server as a crash would.
func (s *Server) Kill() error { return s.end(syscall.SIGKILL) }

// Close kills the server and removes its data.
func (s *Server) Close() error { return errors.Join(s.Kill(), os.RemoveAll(s.dir)) }

func (s *Server) end(sig syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	_ = s.Signal(sig) // fails only if it has exited
	select {
	case <-s.exited:
		return nil
	case <-time.After(waitLimit):
		return errors.Join(fmt.Errorf("redis-server did not stop within %s", waitLimit), s.process.Kill())
	}
}
