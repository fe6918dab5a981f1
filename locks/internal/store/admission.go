package store

import (
	"container/heap"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	// windowSize is how much work of one class a member has under way. A renewal
	// waits for no more than that of each member, and one request beyond it.
	windowSize = 20 * time.Millisecond
	// heavyCost parts the two classes.
	heavyCost = time.Millisecond

	// maxBacklog bounds, in about bytes, the requests that wait.
	maxBacklog = 128 << 20
	// requestWeight is what a request adds to the backlog beyond its own bytes.
	requestWeight = 1 << 10
	// A small request of a client that has nothing else waiting may use the
	// reserve, so that a client who fills the backlog does not shut others out.
	backlogReserve = 16 << 20
	smallRequest   = 4 << 10
)

var errBacklog = wire.Errorf(wire.Unavailable, "too many requests are waiting to be stored")

// admission queues requests until the member has room for their cost. They
// must wait here, since a command that has a number can be passed by no other.
type admission struct {
	*proposer
	costOf func(*request) time.Duration

	light, heavy window
	shared       lane                   // of all who call Do
	lanes        map[*lane]struct{}     // those with requests
	acquires     sets[string, *request] // those that lock/cancel can end, by session
	writing      map[entryRef]int       // bytes of the values under way
	backlog      int
	refusing     bool
	starting     bool // starter runs
	starter      sync.WaitGroup
}

// A lane is the waiting requests of one client, which start in their order.
type lane struct {
	requests []*request
	turn     time.Duration // of the first, on its window's clock
	parked   bool          // in no window, until a command that the first awaits is applied
}

// A request is under way from its start until its reply has been delivered, or
// it has joined the queue of a lock.
type request struct {
	caller
	params any                // decoded; nil for a mark
	handle func(caller) error // nil once it is dropped
	begun  bool

	cost      time.Duration
	admission *admission
	window    *window // while it is under way
}

// A window is a heap of the lanes whose first request is of its class. The
// clock shares the work that starts among them, and a lane's turn comes when its
// share would have paid for its request: cheap ones go first, and none starves.
type window struct {
	load, clock time.Duration
	lanes       []*lane
}

func (w *window) Len() int           { return len(w.lanes) }
func (w *window) Less(i, j int) bool { return w.lanes[i].turn < w.lanes[j].turn }
func (w *window) Swap(i, j int)      { w.lanes[i], w.lanes[j] = w.lanes[j], w.lanes[i] }
func (w *window) Push(l any)         { w.lanes = append(w.lanes, l.(*lane)) }

func (w *window) Pop() any {
	last := len(w.lanes) - 1
	l := w.lanes[last]
	w.lanes[last], w.lanes = nil, w.lanes[:last]
	return l
}

func (a *admission) windowFor(cost time.Duration) *window {
	if cost < heavyCost {
		return &a.light
	}
	return &a.heavy
}

// due is a window that has both room and a lane, or nil.
func (a *admission) due() *window {
	for _, w := range [...]*window{&a.light, &a.heavy} {
		if len(w.lanes) > 0 && (w.load < windowSize || a.refusing) {
			return w
		}
	}
	return nil
}

// admit starts r now or in its turn, or refuses it.
func (a *admission) admit(r *request) (waits bool, err error) {
	a.mu.Lock()
	r.cost = a.costOf(r)
	w, alone := a.windowFor(r.cost), r.lane == nil || len(r.lane.requests) == 0
	limit := maxBacklog
	if alone && r.size <= smallRequest {
		limit += backlogReserve
	}
	switch {
	case a.refusing:
		err = errClosed
	case alone && len(w.lanes) == 0 && w.load < windowSize && a.covered.awaitedBy(r) == nil:
		a.begin(r, w)
	case a.refusal != nil:
		err = a.refusal
	case a.backlog > limit:
		err = errBacklog
	default:
		waits = true
		a.enqueue(r)
	}
	a.mu.Unlock()
	if err == nil && !waits {
		a.start(r)
	}
	return waits, err
}

func (a *admission) enqueue(r *request) {
	if r.lane == nil {
		r.lane = new(lane)
	}
	a.backlog += requestWeight + r.size
	a.listAcquire(r)
	if r.lane.requests = append(r.lane.requests, r); len(r.lane.requests) == 1 {
		a.lanes[r.lane] = struct{}{}
		a.lineUp(r.lane)
	}
}

// lineUp gives the first request of l its turn.
func (a *admission) lineUp(l *lane) {
	cost := a.costOf(l.requests[0])
	w := a.windowFor(cost)
	l.turn = w.clock + cost
	heap.Push(w, l)
	a.wakeStarter()
}

func (a *admission) unpark(l *lane) {
	if l.parked {
		l.parked = false
		a.lineUp(l)
	}
}

// wakeStarter leaves the starting to a goroutine, so that the log's is not kept.
func (a *admission) wakeStarter() {
	if !a.starting && a.due() != nil {
		a.starting = true
		a.starter.Go(a.startDue)
	}
}

func (a *admission) startDue() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for w := a.due(); w != nil; w = a.due() {
		l := heap.Pop(w).(*lane)
		r := l.requests[0]
		// The state may have changed while it waited.
		if r.cost = a.costOf(r); a.windowFor(r.cost) != w {
			a.lineUp(l)
			continue
		}
		if ahead := a.covered.awaitedBy(r); ahead != nil && !a.refusing {
			l.parked, ahead.reads = true, append(ahead.reads, func() { a.unpark(l) })
			continue
		}
		if r.handle != nil {
			w.clock += r.cost / time.Duration(len(w.lanes)+1)
			a.unlistAcquire(r)
			a.begin(r, w)
			// It stays in its lane meanwhile, so that the client's next cannot pass it.
			a.mu.Unlock()
			a.start(r)
			a.mu.Lock()
		}
		a.backlog -= requestWeight + r.size
		if l.requests[0], l.requests = nil, l.requests[1:]; len(l.requests) > 0 {
			a.lineUp(l)
		} else {
			l.requests = nil
			delete(a.lanes, l)
		}
	}
	a.starting = false
}

func (a *admission) begin(r *request, w *window) {
	r.begun, r.admission, r.window = true, a, w
	w.load += r.cost
	a.countWrite(r, 1)
}

func (a *admission) start(r *request) {
	from := r.caller
	from.reply = func(result any, err error) {
		r.reply(result, err)
		a.mu.Lock()
		defer a.mu.Unlock()
		r.makeRoom()
	}
	if err := r.handle(from); err != nil {
		from.reply(nil, err)
	}
}

// makeRoom takes r out of its window, if it is still there.
func (r *request) makeRoom() {
	if w := r.window; w != nil {
		w.load, r.window = w.load-r.cost, nil
		r.admission.countWrite(r, -1)
		r.admission.wakeStarter()
	}
}
