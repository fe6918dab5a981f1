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
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
)

const (
	maxRegistered = 1000
	maxName       = 256
)

// A Registry has the hooks that the app registers and answers while it runs.
type Registry struct {
	mu         sync.Mutex
	registered map[registeredKey]bool
	lastID     int
	due        map[string]chan error // by the event's id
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

// An Owner finds the instance that has a session, and when that ends.
type Owner func(session string) (in *instance.Instance, ended <-chan struct{}, err error)

// Register pushes a hook that lasts as long as its session. push sends its events.
func (r *Registry) Register(request Registration, owner Owner, push func(event string, data any)) error {
	if request.Session == "" || request.Name == "" || len(request.Name) > maxName {
		return wire.Errorf(wire.Invalid, "a hook needs a session, and a name of 1 to %d bytes", maxName)
	}
	in, ended, err := owner(request.Session)
	if err != nil {
		return err
	}
	hook := drain.Hook{Name: request.Name, Layer: drain.InFlight, Timeout: time.Duration(request.Timeout)}
	actions := map[string]*drain.Action{"pre-suspend": &hook.PreSuspend, "suspend": &hook.Suspend, "resume": &hook.Resume}
	for _, phase := range request.Phases {
		if actions[phase] == nil {
			return wire.Errorf(wire.Invalid, "phase %.40q is not pre-suspend, suspend or resume", phase)
		}
		*actions[phase] = whileAppLives(in.App, r.ask(hookEvent{Session: request.Session, Name: request.Name, Phase: phase}, push, ended))
	}
	key := registeredKey{request.Session, request.Name}
	if err := r.add(key); err != nil {
		return err
	}
	remove, err := in.Life.Push(hook)
	if err != nil {
		r.remove(key)
		return wire.Errorf(wire.Suspended, "cannot register hook %q: %v", hook.Name, err)
	}
	in.Work.SeenByAPI.Store(true)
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
		r.registered, r.due = map[registeredKey]bool{}, map[string]chan error{}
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
		defer func() { _ = r.Answer(event.ID, "") }() // so that a late one is refused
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

// expect returns the id under which answer is due.
func (r *Registry) expect(answer chan error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	id := "hook-" + strconv.Itoa(r.lastID)
	r.due[id] = answer
	return id
}

// Answer ends the action that sent the event id. failure is empty if it went well.
func (r *Registry) Answer(id, failure string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := r.due[id]
	if due == nil {
		return wire.Errorf(wire.NotFound, "no hook is waiting for the answer %.40q", id)
	}
	if failure == "" {
		due <- nil
	} else {
		due <- fmt.Errorf("the app says: %.1000s", failure)
	}
	delete(r.due, id)
	return nil
}
