package client

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// event runs on the goroutine that reads the stream, so no handler blocks or calls the user's code.
func (c *Client) event(name string, data []byte) error {
	switch name {
	case "state":
		return handle(data, c.stateEvent)
	case "lock_lost":
		return handle(data, c.lossEvent)
	case "invalidate":
		return handle(data, c.invalidateEvent)
	case "directory":
		return handle(data, c.directory.changed)
	case "directory_lock_lost":
		return handle(data, c.directory.lockLost)
	case "hook":
		return handle(data, c.hookEvent)
	}
	return nil
}

func handle[E any](data []byte, handler func(E)) error {
	var event E
	err := json.Unmarshal(data, &event)
	if err == nil {
		handler(event)
	}
	return err
}

// broken is the last thing that the reading goroutine does.
func (c *Client) broken(cause error) {
	c.mu.Lock()
	sessions := slices.Collect(maps.Values(c.sessions))
	c.state = ""
	close(c.stateChanged)
	c.stateChanged = nil
	c.mu.Unlock()
	for _, s := range sessions {
		s.end(cause)
	}
}

func (c *Client) stateEvent(event struct{ State string }) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = event.State
	close(c.stateChanged)
	c.stateChanged = make(chan struct{})
}

// State returns the server's state as last announced, such as "running", and a
// channel that is closed at the next change. The last change is to "", when
// the connection ends.
func (c *Client) State() (state string, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.stateChanged
}

// Status is a server at one moment.
type Status struct {
	State string
	Ready bool
	// LeaseEnd is the time until which a member of a cluster is sure to keep its
	// locks, even if it freezes. It is zero on a single server.
	LeaseEnd time.Time
}

// Status asks the supervisor how it is.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var reply struct {
		State     string
		Ready     bool
		LeaseLeft *seconds `json:"lease_left"`
	}
	sent := time.Now()
	if err := c.link.call(ctx, newRequest("status").into(&reply)); err != nil {
		return Status{}, err
	}
	status := Status{State: reply.State, Ready: reply.Ready}
	if reply.LeaseLeft != nil {
		status.LeaseEnd = sent.Add(reply.LeaseLeft.duration())
	}
	return status, nil
}
