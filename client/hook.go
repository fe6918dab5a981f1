package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// Hook is the app's own step in a drain. The supervisor waits for each function
// that is not nil, and reports its error. Its context ends when the time is up,
// the next phase is due or the session ends. They run one at a time.
type Hook struct {
	Name string
	// Timeout, if set, bounds each phase.
	Timeout time.Duration

	PreSuspend, Suspend, Resume func(context.Context) error
}

type registeredHook struct {
	phases  map[string]func(context.Context) error
	running chan struct{}      // full while a phase runs
	cancel  context.CancelFunc // of the latest phase; whoever reads the stream owns it
}

// RegisterHook puts h on the supervisor's stack for as long as the session lasts.
// If ctx ends first, h may still be registered.
func (s *Session) RegisterHook(ctx context.Context, h Hook) error {
	phases := map[string]func(context.Context) error{"pre-suspend": h.PreSuspend, "suspend": h.Suspend, "resume": h.Resume}
	maps.DeleteFunc(phases, func(_ string, run func(context.Context) error) bool { return run == nil })
	if len(phases) == 0 {
		return errorf(Invalid, "hook %q has no function", h.Name)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Its first event may come before the reply.
	s.mu.Lock()
	taken := s.hooks[h.Name] != nil
	if !taken {
		s.hooks[h.Name] = &registeredHook{phases: phases, running: make(chan struct{}, 1), cancel: func() {}}
	}
	s.mu.Unlock()
	if taken {
		return errorf(Duplicate, "session %s already has a hook %q", s.id, h.Name)
	}
	r := newRequest("hook/register").text("session", s.id).text("name", h.Name).
		duration("timeout", h.Timeout).texts("phases", slices.Sorted(maps.Keys(phases)))
	s.client.link.send(r)
	answered, err := s.client.link.await(ctx, r)
	if answered && err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.hooks, h.Name)
	}
	return err
}

type hookTurn struct {
	ID, Session, Name, Phase string
	TimeLeft                 seconds `json:"time_left"`
}

func (c *Client) hookEvent(turn hookTurn) {
	s := c.session(turn.Session)
	if s == nil {
		return
	}
	s.mu.Lock()
	h := s.hooks[turn.Name]
	s.mu.Unlock()
	if h == nil || h.phases[turn.Phase] == nil {
		return
	}
	h.cancel()
	ctx, cancel := wait.WithLimit(s.life, turn.TimeLeft.duration(), nil)
	h.cancel = cancel
	go func() {
		defer cancel()
		done := newCleanup("hook/done").text("id", turn.ID)
		if err := h.run(ctx, turn.Phase); err != nil {
			done.value("error", cmp.Or(err.Error(), "failed"))
		}
		c.link.send(done)
	}()
}

func (h *registeredHook) run(ctx context.Context, phase string) error {
	select {
	case h.running <- struct{}{}:
		defer func() { <-h.running }()
		return h.phases[phase](ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}
