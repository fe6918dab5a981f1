package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/wire"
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
	return c.do(ctx, http.MethodGet, route, nil, result)
}

// Call runs an operation, for as long as it takes. A refusal is a *wire.Error.
func (c *Client) Call(ctx context.Context, op string, params, result any) error {
	body, err := json.Marshal(params)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, op, body, result)
}

func (c *Client) do(ctx context.Context, method, route string, body []byte, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://fwdsupervisor/v1/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return fmt.Errorf("no answer from a supervisor at %s: %w", c.Socket, err)
	}
	if response.StatusCode == http.StatusOK {
		return json.Unmarshal(body, result)
	}
	var refusal struct{ Error *wire.Error }
	if json.Unmarshal(body, &refusal) != nil || refusal.Error == nil {
		return fmt.Errorf("%s answered %s", c.Socket, response.Status)
	}
	return refusal.Error
}
