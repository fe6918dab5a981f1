package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

const (
	upgradeProtocol = "fwdsupervisor"
	// maxCalls bounds the unanswered calls of a stream: two for each session
	// that there can be.
	maxCalls = 200_000
)

// The numeric codes of JSON-RPC 2.0.
const (
	rpcParseError     = -32700
	rpcInvalidRequest = -32600
	rpcUnknownMethod  = -32601
	rpcInvalidParams  = -32602
	rpcServerError    = -32000
)

// A Stream is one client's connection in the JSON-RPC framing.
type Stream struct {
	// Sessions owns what the client opens; it ends with the connection.
	Sessions *locks.Stream

	ops    map[string]Handler
	caller any
	out    *outbox

	mu    sync.Mutex
	calls map[*streamCall]func() // those unanswered, with their cancel functions
}

type streamCall struct {
	id       json.RawMessage
	answered atomic.Bool
}

func (s *Server) serveStream(w http.ResponseWriter, r *http.Request) {
	store, err := s.config.Store()
	if err != nil {
		_ = respond(w, nil, err)
		return
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), upgradeProtocol) {
		_ = respond(w, nil, wire.Errorf(wire.Invalid, "the stream needs the header \"Upgrade: %s\"", upgradeProtocol))
		return
	}
	slot := occupy(r)
	if !stay(w, r, slot) {
		slot.End()
		return
	}
	defer slot.Release()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = respond(w, nil, err)
		return
	}
	socket := conn.(*connlimit.Conn).Conn
	st := &Stream{ops: s.config.Ops, caller: CallerOf(r), calls: make(map[*streamCall]func())}
	st.out = newOutbox(func(data []byte) error { _, err := socket.Write(data); return err })
	st.out.add([]byte("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + upgradeProtocol + "\r\n\r\n"))
	st.Sessions = store.NewStream(st.Push)
	stopListening := s.config.Events.listen(&listener{push: st.Push, stream: true, caller: st.caller}, s.config.Greeting)

	gone := make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Go(func() {
		st.out.run(gone, s.closing.Done())
		st.out.fail()
	})
	helpers.Go(func() {
		<-st.out.failed
		_ = socket.Close() // ends a read or write that is stuck
	})
	// Until its first request a stream holds nothing, and may be shed.
	lines := lineReader(buffered.Reader, socket)
	slot.Idle(st.out.fail)
	if _, err := lines.Peek(1); err == nil && slot.Begin() {
		st.read(lines)
	}
	close(gone)
	stopListening()
	st.abandonCalls()
	st.Sessions.Close()
	st.out.fail()
	helpers.Wait()
}

// Push sends an event to this client alone. It does not block.
func (st *Stream) Push(event string, data any) {
	params, err := json.Marshal(data)
	if err != nil {
		st.out.fail()
		return
	}
	st.out.add([]byte(`{"jsonrpc":"2.0","method":"`+event+`","params":`), params, []byte("}\n"))
}

// read dispatches requests in the order that they came. Replies that are at
// hand go out from this goroutine, in one write for all that were read at once.
func (st *Stream) read(lines *bufio.Reader) {
	for {
		line, err := readLine(lines)
		full := st.out.cork()
		if errors.Is(err, errTooLarge) {
			st.refuse(nil, rpcInvalidRequest, err)
		} else if len(bytes.TrimSpace(line)) > 0 && err == nil {
			st.dispatch(line)
		} else if err != nil {
			return
		}
		if full || !hasLine(lines) {
			st.out.flush()
		}
	}
}

func (st *Stream) dispatch(line []byte) {
	var request struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params json.RawMessage `json:"params"`
	}
	err := json.Unmarshal(line, &request)
	if !validID(request.ID) {
		request.ID, err = nil, errors.New(`its "id" is not a string or a number`)
	}
	if err != nil {
		code := rpcInvalidRequest
		if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
			code = rpcParseError
		}
		st.refuse(request.ID, code, wire.Errorf(wire.Invalid, "a line must be one JSON-RPC request: %v", err))
		return
	}
	if request.Method == "" {
		st.refuse(request.ID, rpcInvalidRequest, wire.Errorf(wire.Invalid, `the request has no "method"`))
		return
	}
	call := &streamCall{id: request.ID}
	handler, ok := st.ops[request.Method]
	if !ok {
		st.refuseCall(call, rpcUnknownMethod, unknownOp(request.Method))
		return
	}
	st.mu.Lock()
	crowded := len(st.calls) >= maxCalls
	st.mu.Unlock()
	if crowded {
		st.refuseCall(call, rpcServerError, wire.Errorf(wire.TooLarge, "this stream has %d calls unanswered", maxCalls))
		return
	}
	cancel := handler(Call{Op: request.Method, Params: request.Params, Stream: st, Caller: st.caller,
		Reply: func(result any, err error) { st.reply(call, result, err) }})
	if !call.answered.Load() {
		st.mu.Lock()
		defer st.mu.Unlock()
		if !call.answered.Load() {
			st.calls[call] = cancel
		}
	}
}

// validID keeps what is echoed from spoiling the line that carries it.
func validID(id json.RawMessage) bool {
	return len(id) == 0 || id[0] != '{' && id[0] != '[' && utf8.Valid(id)
}

func (st *Stream) reply(call *streamCall, result any, err error) {
	call.answered.Store(true)
	st.mu.Lock()
	delete(st.calls, call)
	st.mu.Unlock()
	if call.id == nil {
		return // a notification
	}
	var encoded []byte
	if err == nil {
		encoded, err = marshal(result)
	}
	if err == nil {
		st.out.add([]byte(`{"jsonrpc":"2.0","id":`), call.id, []byte(`,"result":`), encoded, []byte("}\n"))
	} else if wire.AsError(err).Code == wire.Invalid {
		st.refuse(call.id, rpcInvalidParams, err)
	} else {
		st.refuse(call.id, rpcServerError, err)
	}
}

// refuseCall says nothing to a notification, not even that it failed.
func (st *Stream) refuseCall(call *streamCall, code int, err error) {
	if call.id != nil {
		st.refuse(call.id, code, err)
	}
}

func (st *Stream) refuse(id json.RawMessage, code int, err error) {
	failure := wire.AsError(err)
	encoded, _ := json.Marshal(map[string]any{ // id is valid JSON, or nil
		"jsonrpc": "2.0",
		"id":      id,
		"error":   map[string]any{"code": code, "message": failure.Message, "data": map[string]any{"code": failure.Code}},
	})
	st.out.add(encoded, []byte("\n"))
}

func (st *Stream) abandonCalls() {
	st.mu.Lock()
	calls := st.calls
	st.calls = nil
	st.mu.Unlock()
	for _, cancel := range calls {
		if cancel != nil {
			cancel()
		}
	}
}
