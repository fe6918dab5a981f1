package hooks

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
)

const (
	maxRegistered = 1000
	maxName       = 256
)

// A Registry has the hooks that the app registers and answers while it runs.
type Registry struct {
	Life *drain.Lifecycle
	App  *app.Slot
	// SessionEnded is the store's.
	SessionEnded func(id string) (<-chan struct{}, error)

	mu         sync.Mutex
	registered map[registeredKey]bool
	lastID     int
	// Hooks run one at a time, so at most one answer is due.
	dueID string
	due   chan error
}

type registeredKey struct{ session, name string }

// A Registration is the request of hook/register.
type Registration struct {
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

// Register pushes a hook that lasts as long as its session. push sends its events.
func (r *Registry) Register(request Registration, push func(event string, data any)) error {
	if request.Session == "" || request.Name == "" || len(request.Name) > maxName {
		return wire.Errorf(wire.Invalid, "a hook needs a session, and a name of 1 to %d bytes", maxName)
	}
	ended, err := r.SessionEnded(request.Session)
	if err != nil {
		return err
	}
	hook := drain.Hook{Name: request.Name, Layer: drain.InFlight, Timeout: time.Duration(request.Timeout)}
	actions := map[string]*drain.Action{"pre-suspend": &hook.PreSuspend, "suspend": &hook.Suspend, "resume": &hook.Resume}
	for _, phase := range request.Phases {
		if actions[phase] == nil {
			return wire.Errorf(wire.Invalid, "phase %.40q is not pre-suspend, suspend or resume", phase)
		}
		*actions[phase] = whileAppLives(r.App, r.ask(hookEvent{Session: request.Session, Name: request.Name, Phase: phase}, push, ended))
	}
	key := registeredKey{request.Session, request.Name}
	if err := r.add(key); err != nil {
		return err
	}
	remove, err := r.Life.Push(hook)
	if err != nil {
		r.remove(key)
		return wire.Errorf(wire.Suspended, "cannot register hook %q: %v", hook.Name, err)
	}
	go func() {
		<-ended // at the latest when the store closes
		remove()
		r.remove(key)
	}()
	return nil
}

func (r *Registry) add(key registeredKey) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.registered[key] {
		return wire.Errorf(wire.Duplicate, "this session already has a hook %q", key.name)
	}
	if len(r.registered) >= maxRegistered {
		return wire.Errorf(wire.TooLarge, "the app already has %d hooks", maxRegistered)
	}
	if r.registered == nil {
		r.registered = make(map[registeredKey]bool)
	}
	r.registered[key] = true
	return nil
}

func (r *Registry) remove(key registeredKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.registered, key)
}

// ask returns the action that sends event and waits for its Answer.
func (r *Registry) ask(event hookEvent, push func(string, any), ended <-chan struct{}) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		if ctx.Err() != nil || wait.Closed(ended) {
			return context.Cause(ctx)
		}
		answer := make(chan error, 1)
		event.ID = r.expect(answer)
		defer r.expect(nil)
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
		// An app may answer and close its session at once.
		select {
		case err := <-answer:
			return err
		default:
			return errors.New("its session ended before it answered")
		}
	}
}

// expect makes answer the one that is due, and returns its id.
func (r *Registry) expect(answer chan error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	r.dueID, r.due = "hook-"+strconv.Itoa(r.lastID), answer
	return r.dueID
}

// Answer ends the action that sent the event id. failure is empty if it went well.
func (r *Registry) Answer(id, failure string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due == nil || id != r.dueID {
		return wire.Errorf(wire.NotFound, "no hook is waiting for the answer %.40q", id)
	}
	if failure == "" {
		r.due <- nil
	} else {
		r.due <- fmt.Errorf("the app says: %.1000s", failure)
	}
	r.due = nil
	return nil
}
