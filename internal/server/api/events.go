package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Events hands what happens to those who listen. The zero value is ready.
type Events struct {
	mu        sync.Mutex
	listeners map[*listener]struct{}
}

type listener struct {
	push   func(event string, data any) // never blocks
	stream bool
	caller any
}

// Publish sends an event to every listener, in either framing.
func (e *Events) Publish(event string, data any) {
	e.PublishTo(func(any) bool { return true }, event, data)
}

// PublishTo sends it to the callers for whom hears is true.
func (e *Events) PublishTo(hears func(caller any) bool, event string, data any) {
	e.send(func(l *listener) bool { return hears(l.caller) }, event, data)
}

// PublishHTTP sends an event of a session that has no stream.
func (e *Events) PublishHTTP(event string, data any) {
	e.send(func(l *listener) bool { return !l.stream }, event, data)
}

func (e *Events) send(hears func(*listener) bool, event string, data any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for l := range e.listeners {
		if hears(l) {
			l.push(event, data)
		}
	}
}

// listen greets l and adds it in one step, so that it misses no later state.
func (e *Events) listen(l *listener, greeting func(caller any) any) (stop func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.listeners == nil {
		e.listeners = make(map[*listener]struct{})
	}
	e.listeners[l] = struct{}{}
	l.push("state", greeting(l.caller))
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.listeners, l)
	}
}

// serveEvents sends server-sent events. A listener that falls too far behind
// is hung up on, so that it knows that it has missed some.
func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	out := newOutbox(func(data []byte) error {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := w.Write(data); err != nil {
			return err
		}
		return control.Flush()
	})
	defer s.config.Events.listen(&listener{caller: CallerOf(r), push: func(event string, data any) {
		encoded, err := json.Marshal(data)
		if err != nil {
			out.fail()
			return
		}
		out.add(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", event, encoded))
	}}, s.config.Greeting)()
	out.run(r.Context().Done(), s.closing.Done())
}
