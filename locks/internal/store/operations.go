package store

import (
	"maps"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Reply receives the outcome of an operation.
type Reply = func(result any, err error)

// empty is a reply with no fields.
type empty struct{}

// A caller is where a request came from.
type caller struct {
	stream *Stream
	scope  *Scope
	reply  Reply
	lane   *lane // nil if it follows no other request
	op     string
	size   int // of its parameters
}

// An operation either returns an error or sees to it that the caller gets a reply.
type operation func(s *Store, from caller, params []byte) (cancel func(), err error)

var operations = map[string]operation{
	"session/open":       handler((*Store).openSession),
	"session/keepalive":  (*Store).keepAlive,
	"session/close":      asking((*sessionRef).close),
	"session/adopt":      handler((*Store).adopt),
	"tx/begin":           handler((*Store).begin),
	"tx/prepare":         markedMove(machine.OpPrepare),
	"tx/commit":          markedMove(machine.OpCommit),
	"tx/rollback":        markedMove(machine.OpRollback),
	"tx/heuristic":       moveTx(machine.OpHeuristic),
	"tx/forget":          moveTx(machine.OpForget),
	"tx/resolve":         handler((*Store).resolve),
	"tx/list":            handler((*Store).listTxs),
	"lock/acquire":       (*Store).acquire,
	"lock/release":       handler((*Store).release),
	"lock/cancel":        asking((*cancelRequest).command),
	"lock/status":        handler((*Store).lockStatus),
	"lock/list":          handler((*Store).listLocks),
	"lock/force-release": handler((*Store).forceRelease),
	"index/claim":        asking((*claimRequest).claim),
	"index/release":      asking((*claimRequest).unclaim),
	"map/get":            handler((*Store).get),
	"map/put":            write(machine.OpPut),
	"map/patch":          write(machine.OpPatch),
	"map/delete":         write(machine.OpDelete),
	"map/list":           handler((*Store).listEntries),
	"map/size":           handler((*Store).mapSize),
	"once/claim":         handler((*Store).claimPeriod),
	"cache/invalidate":   handler((*Store).invalidate),
	"cache/subscribe":    handler((*Store).subscribe),
}

// handler makes an operation from a function of its request, which runs once it is admitted.
func handler[R any](handle func(*Store, caller, *R) error) operation {
	return func(s *Store, from caller, params []byte) (func(), error) {
		decoded := new(R)
		if err := wire.Decode(params, decoded); err != nil {
			return nil, err
		}
		if cancel, ok := any(decoded).(*cancelRequest); ok {
			s.admission.dropAcquires(from, cancel)
		}
		r := &request{caller: from, params: decoded, handle: func(from caller) error { return handle(s, from, decoded) }}
		if waits, err := s.admission.admit(r); !waits || from.lane != nil {
			return nil, err
		}
		// With no lane to keep its place, it could start after what its caller does next.
		return func() { s.update(func() { s.admission.drop(r, errCallerGone) }) }, nil
	}
}

// asking makes an operation that is one command, and whose reply has no fields.
func asking[R any](command func(*R) (machine.Command, error)) operation {
	return handler(func(s *Store, from caller, r *R) error {
		c, err := command(r)
		if err == nil {
			s.ask(c, from.reply)
		}
		return err
	})
}

// Operations lists what Do knows, sorted.
func Operations() []string { return slices.Sorted(maps.Keys(operations)) }

// Do is explained by package locks.
func (s *Store) Do(from *Stream, op string, params []byte, reply Reply) (cancel func()) {
	return s.do(caller{stream: from, reply: reply, lane: &s.admission.shared, op: op}, params)
}

func (s *Store) do(from caller, params []byte) (cancel func()) {
	if from.size = len(params); from.stream == nil {
		from.stream = s.sessions.plain
	}
	var err error
	if run := operations[from.op]; run == nil {
		err = wire.Errorf(wire.NotFound, "there is no operation %.100q", from.op)
	} else if len(params) > wire.MaxRequest {
		err = wire.Errorf(wire.TooLarge, "the request has %d bytes; the limit is %d", len(params), wire.MaxRequest)
	} else {
		cancel, err = run(s, from, params)
	}
	if err != nil {
		from.reply(nil, err)
	}
	return cancel
}

func required(field, text string) error {
	if text == "" {
		return wire.Missing(field)
	}
	return optional(field, text)
}

func optional(field, text string) error {
	if len(text) > machine.MaxKey {
		return wire.Errorf(wire.TooLarge, "field %q has %d bytes; the limit is %d", field, len(text), machine.MaxKey)
	}
	return nil
}

// keyList is the `key`, `keys` or `prefix` of a request.
type keyList struct {
	Key    *string  `json:"key"`
	Keys   []string `json:"keys"`
	Prefix *string  `json:"prefix"`
}

func (l keyList) none() bool { return l.Key == nil && l.Keys == nil && l.Prefix == nil }

// all returns the keys unchecked.
func (l keyList) all() []string {
	switch {
	case l.Prefix != nil:
		return []string{machine.PrefixKey(*l.Prefix)}
	case l.Key != nil:
		return []string{*l.Key}
	}
	return l.Keys
}

// distinct returns at least one key, and each once.
func (l keyList) distinct() ([]string, error) {
	switch {
	case l.Prefix != nil && (l.Key != nil || l.Keys != nil):
		return nil, wire.Errorf(wire.Invalid, `give "prefix" in place of "key" or "keys", not with them`)
	case l.Prefix != nil:
		return l.all(), required("prefix", *l.Prefix)
	case l.Key != nil && l.Keys != nil:
		return nil, wire.Errorf(wire.Invalid, `give "key" or "keys", not both`)
	case l.Key != nil:
		return l.all(), required("key", *l.Key)
	case len(l.Keys) == 0:
		return nil, wire.Errorf(wire.Invalid, `field "key" or "keys" is missing or empty`)
	}
	slices.Sort(l.Keys)
	keys := slices.Compact(l.Keys)
	return keys, checkKeys(keys)
}

func checkKeys(keys []string) error {
	for _, key := range keys {
		if key == "" {
			return wire.Errorf(wire.Invalid, `field "keys" has an empty key`)
		}
		if err := optional("keys", key); err != nil {
			return err
		}
	}
	return nil
}
