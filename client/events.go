package client

import (
	"context"
	"maps"
	"slices"
	"time"
)

// event runs on the goroutine that reads the stream, so no handler blocks or calls the user's code.
func (c *Client) event(name string, data []byte) error {
	switch name {
	case "state":
		return decoding(c.stateEvent)(data)
	case "lock_lost":
		return decoding(c.lossEvent)(data)
	case "invalidate":
		return decoding(c.invalidateEvent)(data)
	case "directory":
		return decoding(c.directory.changed)(data)
	case "directory_lock_lost":
		return decoding(c.directory.lockLost)(data)
	case "hook":
		return decoding(c.hookEvent)(data)
	}
	return nil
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
	sent := time.Now()
	reply, err := fetch[struct {
		State     string
		Ready     bool
		LeaseLeft *seconds `json:"lease_left"`
	}](ctx, c.link, newRequest("status"))
	status := Status{State: reply.State, Ready: reply.Ready}
	if reply.LeaseLeft != nil {
		status.LeaseEnd = sent.Add(reply.LeaseLeft.duration())
	}
	return status, err
}
