// Package client talks to the fwdsupervisor that runs this program: sessions,
// transactions, record locks, maps, caches and drain hooks, all on one connection.
//
// Every method is safe for concurrent use. A refusal is an [*Error]. When a
// context ends first, its error is returned and the operation may still take
// effect, except where a method promises more.
package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	socketEnv   = "FWDSUPERVISOR_SOCKET"
	redialPause = 50 * time.Millisecond
	upgrade     = "GET /v1/stream HTTP/1.1\r\nHost: fwdsupervisor\r\nConnection: Upgrade\r\nUpgrade: fwdsupervisor\r\n\r\n"
)

// Client is one connection. It does not reconnect, because its sessions and
// their locks end with it: when Done is closed, dial again.
type Client struct {
	link      *link
	directory directoryListeners

	mu           sync.Mutex
	sessions     map[string]*Session
	unclaimed    []AdoptedSession // adopted, and yet to be returned
	subscribers  map[string][]*subscriber
	behind       map[*subscriber]uint64 // those with invalidations to drop, and how many each has heard
	state        string
	stateChanged chan struct{}
}

// Dial connects to the supervisor at socket or, if that is empty, at
// $FWDSUPERVISOR_SOCKET. It tries until one is there or ctx ends.
func Dial(ctx context.Context, socket string) (*Client, error) {
	if socket = cmp.Or(socket, os.Getenv(socketEnv)); socket == "" {
		return nil, errorf(Invalid, "no socket was given, and %s is not set", socketEnv)
	}
	for {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err == nil {
			var c *Client
			if c, err = New(ctx, conn); err == nil {
				return c, nil
			}
		}
		if errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, Invalid) {
			return nil, fmt.Errorf("cannot connect to a supervisor: %w", err)
		}
		if !wait.Sleep(ctx, redialPause) {
			return nil, fmt.Errorf("no supervisor at %s (%w): %w", socket, err, ctx.Err())
		}
	}
}

// New is Dial for a connection that the caller has made. It closes conn if it fails.
func New(ctx context.Context, conn *net.UnixConn) (*Client, error) {
	c := &Client{
		link:     newLink(conn),
		sessions: map[string]*Session{}, subscribers: map[string][]*subscriber{},
		behind: map[*subscriber]uint64{}, stateChanged: make(chan struct{}),
	}
	lines := bufio.NewReaderSize(conn, 32<<10)
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := handshake(conn, lines)
	if err == nil {
		greeted := c.stateChanged
		c.link.run(lines, c.event, c.broken)
		<-greeted
		err = c.Err()
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func handshake(conn io.Writer, lines *bufio.Reader) error {
	var response *http.Response
	_, err := io.WriteString(conn, upgrade)
	if err == nil {
		response, err = http.ReadResponse(lines, nil)
	}
	switch {
	case err != nil:
		return errorf(Unavailable, "cannot open the stream: %v", err)
	case response.StatusCode == http.StatusServiceUnavailable:
		return errorf(Unavailable, "cannot open the stream: the supervisor is in standby or shutting down")
	case response.StatusCode != http.StatusSwitchingProtocols:
		return errorf(Invalid, "cannot open the stream: the socket answered %s", response.Status)
	}
	return nil
}

// Close hangs up, which ends the client's sessions. It does not wait for
// callbacks, so they may call it.
func (c *Client) Close() error {
	c.link.sendHeld()
	c.link.fail(errorf(Unavailable, "the client is closed"))
	c.link.workers.Wait()
	return nil
}

// Done is closed when the connection has broken or been closed.
func (c *Client) Done() <-chan struct{} { return c.link.done }

// Err is nil until Done is closed, and then says why.
func (c *Client) Err() error { return c.link.failure() }
