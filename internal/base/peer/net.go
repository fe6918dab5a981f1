// Package peer carries the members' traffic to each other on one port. Members
// are dialled by id and not by address, and each connection starts by checking
// that it has reached that very member of that very cluster.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// connectTimeout is short so that a retry, not TCP's back-off, decides how
	// soon a healed link is used.
	connectTimeout   = time.Second
	handshakeTimeout = 5 * time.Second
	// silenceTimeout breaks a connection whose packets go unacknowledged.
	silenceTimeout = 2 * time.Second
	maxHandshakes  = 256
	acceptPause    = 50 * time.Millisecond
)

type hello struct {
	Protocol int    `json:"protocol"`
	Cluster  string `json:"cluster"`
	To       string `json:"to"`
	Channel  string `json:"channel"`
}

type welcome struct {
	Error string `json:"error,omitempty"`
}

// refusal finds ErrAccount again, which travels as text.
func (w welcome) refusal() error {
	if why, found := strings.CutSuffix(w.Error, ErrAccount.Error()); found {
		return fmt.Errorf("%s%w", why, ErrAccount)
	}
	return errors.New(w.Error)
}

// Net is one member's end of the peer network.
type Net struct {
	listener net.Listener
	secret   atomic.Pointer[Secret]
	ctx      context.Context // ends at Close, and with it every connection
	cancel   context.CancelFunc
	running  sync.WaitGroup
	accounts accounts

	mu          sync.Mutex
	cluster, id string
	protocol    int // the cluster's version, as far as this member knows
	addresses   map[string]string
	handlers    map[string]func(net.Conn)
}

// Listen starts serving. secret may be nil. Every peer is turned away until
// Identify has been called.
func Listen(address string, secret *Secret) (*Net, error) {
	n := &Net{protocol: roster.FirstVersion, addresses: map[string]string{}, handlers: map[string]func(net.Conn){}}
	n.SetSecret(secret)
	n.accounts.log, n.accounts.tolerated = slog.Default(), map[net.Conn]struct{}{}
	config := net.ListenConfig{Control: limitSilence}
	config.SetMultipathTCP(false) // which would not take the option
	var err error
	if n.listener, err = config.Listen(context.Background(), "tcp", address); err != nil {
		return nil, err
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.running.Go(n.accept)
	return n, nil
}

func limitSilence(_, _ string, raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceTimeout.Milliseconds()))
	})
	return errors.Join(controlErr, err)
}

// Greet gives ErrAccount if the member id does not admit this one's account.
func (n *Net) Greet(ctx context.Context, id string) error {
	if n.secret.Load() != nil {
		return nil
	}
	// Nobody serves this channel, and the accounts are checked first.
	_, err := n.Dial(ctx, id, "")
	if errors.Is(err, ErrAccount) {
		return err
	}
	return nil
}

// SetSecret leaves the connections that are open alone.
func (n *Net) SetSecret(secret *Secret) { n.secret.Store(secret) }

// Addr is where it listens.
func (n *Net) Addr() *net.TCPAddr { return n.listener.Addr().(*net.TCPAddr) }

// Identify says who this member is.
func (n *Net) Identify(cluster, id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cluster, n.id = cluster, id
}

// SetProtocol has this member call others in a later protocol, which turns away
// those that are too old for it. It answers in any that it knows.
func (n *Net) SetProtocol(version int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.protocol = max(n.protocol, version)
	n.accounts.follow(version)
}

// Learn records where the member id can be reached. An empty address forgets it.
func (n *Net) Learn(id, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.addresses[id] = address; address == "" {
		delete(n.addresses, id)
	}
}

// Handle has serve called for each connection to channel. serve owns the
// connection, and must return once it breaks.
func (n *Net) Handle(channel string, serve func(net.Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[channel] = serve
}

// Dial connects to a channel of the member id. ctx bounds only that.
func (n *Net) Dial(ctx context.Context, id, channel string) (net.Conn, error) {
	n.mu.Lock()
	address, cluster, protocol := n.addresses[id], n.cluster, n.protocol
	n.mu.Unlock()
	if address == "" {
		return nil, fmt.Errorf("the address of member %s is not known", id)
	}
	dialer := net.Dialer{Timeout: connectTimeout, Control: limitSilence}
	raw, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := n.wrap(raw, tls.Client)
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	var answer welcome
	if err = WriteJSON(conn, hello{protocol, cluster, id, channel}); err == nil {
		err = ReadJSON(conn, &answer)
	}
	if !stop() {
		err = context.Cause(ctx)
	} else if err == nil && answer.Error != "" {
		err = answer.refusal()
	} else if err == nil {
		err = n.checkAccount(raw)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("cannot reach member %s at %s: %w", id, address, err)
	}
	return conn, conn.SetDeadline(time.Time{})
}

func (n *Net) accept() {
	handshakes := make(chan struct{}, maxHandshakes)
	for n.ctx.Err() == nil {
		raw, err := n.listener.Accept()
		if err != nil {
			wait.Sleep(n.ctx, acceptPause) // out of descriptors, as a rule
			continue
		}
		admitted, err := connlimit.Process().Admit(n.ctx, connlimit.Peer, raw)
		if err != nil {
			return
		}
		select {
		case handshakes <- struct{}{}:
		default:
			_ = admitted.Close()
			continue
		}
		n.running.Go(func() {
			// A handler that keeps the connection is a gate, which counts it
			// itself, or raft, which has a few for each member.
			defer admitted.Release()
			conn := n.wrap(raw, tls.Server)
			serve := n.greet(conn, raw)
			<-handshakes
			if serve == nil || !admitted.Begin() {
				_ = conn.Close()
				return
			}
			serve(conn)
		})
	}
}

// greet returns the handler for a connection, or nil if it is turned away.
func (n *Net) greet(conn, raw net.Conn) func(net.Conn) {
	var h hello
	if ReadJSON(conn, &h) != nil {
		return nil
	}
	n.mu.Lock()
	cluster, id, serve := n.cluster, n.id, n.handlers[h.Channel]
	n.mu.Unlock()
	var answer welcome
	switch untrusted := n.checkAccount(raw); {
	case untrusted != nil:
		answer.Error = untrusted.Error()
	case h.Protocol < roster.FirstVersion || h.Protocol > roster.LatestVersion:
		answer.Error = fmt.Sprintf("it speaks protocols up to %d, and this member %d", roster.LatestVersion, h.Protocol)
	case cluster == "" || h.Cluster != cluster:
		answer.Error = "it is not in this cluster"
	case h.To != id:
		// A wiped member at a voter's address must not vote in its place.
		answer.Error = "another member has its address"
	case serve == nil:
		answer.Error = "it does not serve " + h.Channel
	}
	if WriteJSON(conn, answer) != nil || answer.Error != "" || conn.SetDeadline(time.Time{}) != nil {
		return nil
	}
	return serve
}

// A link is a connection that ends with its Net. Closing it never blocks, as
// TLS's farewell to a silent peer would.
type link struct {
	net.Conn
	raw     net.Conn
	release func()
}

func (n *Net) wrap(raw net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn) net.Conn {
	stop := context.AfterFunc(n.ctx, func() { _ = raw.Close() })
	l := &link{Conn: raw, raw: raw, release: func() { stop(); n.accounts.forget(raw) }}
	if secret := n.secret.Load(); secret != nil {
		l.Conn = secure(raw, secret.mutualTLS())
	}
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout))
	return l
}

func (l *link) Close() error {
	l.release()
	return l.raw.Close()
}

// CloseWrite and SyscallConn let a gate treat a link as it does a client's socket.
func (l *link) CloseWrite() error { return l.Conn.(interface{ CloseWrite() error }).CloseWrite() }

func (l *link) SyscallConn() (syscall.RawConn, error) { return l.raw.(syscall.Conn).SyscallConn() }

// Close breaks every connection and waits for the handlers.
func (n *Net) Close() error {
	n.cancel()
	err := n.listener.Close()
	n.running.Wait()
	return err
}
