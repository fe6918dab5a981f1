package node

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
)

const (
	maxAppHooks    = 1000
	maxAppHookName = 256
)

// appHooks are the hooks that the app registers and answers while it runs.
type appHooks struct {
	mu         sync.Mutex
	registered map[appHookKey]bool
	lastID     int
	// Hooks run one at a time, so at most one answer is due.
	dueID string
	due   chan error
}

type appHookKey struct{ session, name string }

type hookRequest struct {
	Session string        `json:"session"`
	Name    string        `json:"name"`
	Timeout wire.Duration `json:"timeout"`
	Phases  []string      `json:"phases"`
}

type hookEvent struct {
	ID       string        `json:"id"`
	Session  string        `json:"session"`
	Name     string        `json:"name"`
	Phase    string        `json:"phase"`
	TimeLeft wire.Duration `json:"time_left"`
}

// registerHook pushes a hook that lasts as long as its session.
func (n *node) registerHook(_ context.Context, call api.Call) (any, error) {
	request := hookRequest{Phases: []string{"suspend", "resume"}}
	if err := wire.Decode(call.Params, &request); err != nil {
		return nil, err
	}
	if request.Session == "" || request.Name == "" || len(request.Name) > maxAppHookName {
		return nil, wire.Errorf(wire.Invalid, "a hook needs a session, and a name of 1 to %d bytes", maxAppHookName)
	}
	if err := n.unopened(); err != nil {
		return nil, err
	}
	ended, err := n.store.SessionEnded(request.Session)
	if err != nil {
		return nil, err
	}
	push := n.events.PublishHTTP
	if call.Stream != nil {
		push = call.Stream.Push
	}
	hook := drain.Hook{Name: request.Name, Layer: drain.InFlight, Timeout: time.Duration(request.Timeout)}
	slots := map[string]*drain.Action{"pre-suspend": &hook.PreSuspend, "suspend": &hook.Suspend, "resume": &hook.Resume}
	for _, phase := range request.Phases {
		if slots[phase] == nil {
			return nil, wire.Errorf(wire.Invalid, "phase %.40q is not pre-suspend, suspend or resume", phase)
		}
		*slots[phase] = n.whileAppLives(n.appHooks.ask(hookEvent{Session: request.Session, Name: request.Name, Phase: phase}, push, ended))
	}
	return struct{}{}, n.pushAppHook(appHookKey{request.Session, request.Name}, hook, ended)
}

func (n *node) pushAppHook(key appHookKey, hook drain.Hook, ended <-chan struct{}) error {
	if err := n.appHooks.add(key); err != nil {
		return err
	}
	remove, err := n.life.Push(hook)
	if err != nil {
		n.appHooks.remove(key)
		return wire.Errorf(wire.Suspended, "cannot register hook %q: %v", hook.Name, err)
	}
	n.apiSeesWork.Store(true)
	go func() {
		select {
		case <-ended:
		case <-n.done:
		}
		remove()
		n.appHooks.remove(key)
	}()
	return nil
}

func (h *appHooks) add(key appHookKey) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.registered[key] {
		return wire.Errorf(wire.Duplicate, "this session already has a hook %q", key.name)
	}
	if len(h.registered) >= maxAppHooks {
		return wire.Errorf(wire.TooLarge, "the app already has %d hooks", maxAppHooks)
	}
	if h.registered == nil {
		h.registered = make(map[appHookKey]bool)
	}
	h.registered[key] = true
	return nil
}

func (h *appHooks) remove(key appHookKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.registered, key)
}

// ask returns the action that sends event and waits for hook/done.
func (h *appHooks) ask(event hookEvent, push func(string, any), ended <-chan struct{}) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if isClosed(ended) {
			return nil
		}
		answer := make(chan error, 1)
		event.ID = h.expect(answer)
		defer h.expect(nil)
		if event.TimeLeft = wire.Duration(step.TimeLeft()); event.TimeLeft < 0 {
			event.TimeLeft = wire.Duration(-time.Second)
		}
		step.WaitForOne(fmt.Sprintf("the app to %s %q", event.Phase, event.Name))
		push("hook", event)
		select {
		case err := <-answer:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ended:
		}
		// An app may answer and close its session in one breath.
		select {
		case err := <-answer:
			return err
		default:
			return errors.New("its session ended before it answered")
		}
	}
}

// expect makes answer the one that is due, and returns its id.
func (h *appHooks) expect(answer chan error) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	h.dueID, h.due = "hook-"+strconv.Itoa(h.lastID), answer
	return h.dueID
}

// finish is hook/done. It answers in place, so that it keeps its order with a
// session/close that follows on the same stream.
func (h *appHooks) finish(call api.Call) func() {
	var request struct {
		ID      string `json:"id"`
		Session string `json:"session"`
		Error   string `json:"error"`
	}
	err := wire.Decode(call.Params, &request)
	if err == nil && request.ID == "" {
		err = wire.Errorf(wire.Invalid, `field "id" is missing or empty`)
	}
	if err == nil {
		err = h.deliver(request.ID, request.Error)
	}
	call.Reply(struct{}{}, err)
	return nil
}

func (h *appHooks) deliver(id, failure string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.due == nil || id != h.dueID {
		return wire.Errorf(wire.NotFound, "no hook is waiting for the answer %.40q", id)
	}
	if failure == "" {
		h.due <- nil
	} else {
		h.due <- fmt.Errorf("the app says: %.1000s", failure)
	}
	h.due = nil
	return nil
}
