package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const getTimeout = 10 * time.Second

// Client speaks the HTTP framing of the local API.
type Client struct {
	// Socket is the path that it talks to.
	Socket string
	http   *http.Client
}

// NewClient returns a client for the socket, or for the one that Find finds if
// socket is empty.
func NewClient(socket string) (client *Client, err error) {
	if socket == "" {
		if socket, err = Find(); err != nil {
			return nil, err
		}
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	// Connections stay open until this process exits, which is how a
	// supervisor that is PID 1 knows that `stop` has passed on its exit code.
	transport := &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 8}
	return &Client{Socket: socket, http: &http.Client{Transport: transport}}, nil
}

// Get reads the route under /v1/ into result.
func (c *Client) Get(ctx context.Context, route string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	return c.do(ctx, http.MethodGet, route, http.NoBody, result)
}

// Call runs an operation, for as long as it takes. A refusal is a *wire.Error.
func (c *Client) Call(ctx context.Context, op string, params, result any) error {
	body, err := json.Marshal(params)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, op, bytes.NewReader(body), result)
}

// Put sends a document to the route under /v1/.
func (c *Client) Put(ctx context.Context, route string, document io.Reader, result any) error {
	return c.do(ctx, http.MethodPut, route, document, result)
}

// Download returns the whole of the document at the route under /v1/.
func (c *Client) Download(ctx context.Context, route string) ([]byte, error) {
	return c.fetch(ctx, http.MethodGet, route, http.NoBody)
}

// Open is Download for a document that is too large for the memory.
func (c *Client) Open(ctx context.Context, route string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, route, http.NoBody)
}

// Listen passes on events until ctx ends, the supervisor hangs up or hear fails.
// The first is "state", and from then on none is missed.
func (c *Client) Listen(ctx context.Context, hear func(event string, data []byte) error) error {
	body, err := c.open(ctx, http.MethodGet, "events", http.NoBody)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines, event := bufio.NewReader(body), ""; ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("the supervisor at %s sends no more events: %w", c.Socket, err)
		}
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "event":
			event = value
		case "data":
			if err := hear(event, []byte(value)); err != nil {
				return err
			}
		}
	}
}

func (c *Client) do(ctx context.Context, method, route string, body io.Reader, result any) error {
	reply, err := c.fetch(ctx, method, route, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(reply, result)
}

func (c *Client) fetch(ctx context.Context, method, route string, body io.Reader) ([]byte, error) {
	reply, err := c.open(ctx, method, route, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err != nil {
		return nil, c.noAnswer(err)
	}
	return data, nil
}

// open returns the body of a reply that is no refusal.
func (c *Client) open(ctx context.Context, method, route string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://fwdsupervisor/v1/"+route, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.noAnswer(err)
	} else if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal struct{ Error *wire.Error }
	if data, err := io.ReadAll(response.Body); err != nil || json.Unmarshal(data, &refusal) != nil || refusal.Error == nil {
		return nil, fmt.Errorf("%s answered %s", c.Socket, response.Status)
	}
	return nil, refusal.Error
}

func (c *Client) noAnswer(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("no answer from a supervisor at %s: %w", c.Socket, err)
}
