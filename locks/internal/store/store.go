// Package store is one member's view of the shared state. It turns requests
// into commands, applies the log to its own machine, answers its own commands
// from that, and runs the timers of its own sessions.
package store

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Config is explained by package locks. No field but Pools, TablesOff and Terms may be nil.
type Config struct {
	Member    string
	Pools     map[string]time.Duration
	TablesOff []string
	MapLimit  uint64 // 0 for none
	Admit     func(kind, id string) (end func(machine.Outcome), ok bool)
	Broadcast func(event string, data any)
	Terms     *roster.Terms
	Log       *slog.Logger
}

// Store is safe for concurrent use.
type Store struct {
	config   Config
	log      Log
	idPrefix string
	ids      atomic.Uint64
	watchers sync.WaitGroup

	sorting chan struct{} // a place for each listing that is being sorted
	kept    keptListings

	// order makes numbering a command and appending it one step. It is taken before mu.
	order sync.Mutex

	mu        sync.Mutex
	machine   *machine.Machine
	run       machine.RunID
	lease     *lease // nil on a single server
	closed    bool
	refusal   error            // why no more commands are taken
	number    uint64           // of the last command proposed
	told      uint64           // events for this run that were seen
	stats     Stats            // only its counters
	pending   map[uint64]*call // proposed, not yet applied
	waiting   map[uint64]*call // acquires that are queued
	sessions  map[string]*session
	vacancies vacancies
	timedOut  recentIDs // sessions whose ttl passed
	txs       map[string]*activeTx
	doubts    map[string]*time.Timer // in-doubt transactions that are yet to be logged
	changed   chan struct{}
	pools     map[time.Duration]*poolClock
	pids      map[int]*processWatch
	plain     *Stream // stands for all callers without a stream
	caches    map[string]map[*Stream]struct{}

	listings     int      // the long ones that are yet to be answered
	unknownPools []string // those that were warned of

	outbox, spare []func() // what must be called in order, and without mu
	urgent        atomic.Pointer[func()]
	delivering    bool

	admission admission
}

var errClosed = wire.Errorf(wire.Unavailable, "the supervisor is shutting down")

// Open starts a run on log, which the store then owns.
func Open(config Config, log Log) (*Store, error) {
	for _, table := range config.TablesOff {
		if tables[table] == nil {
			return nil, fmt.Errorf("cannot switch off a table: %w", unknownTable(table))
		}
	}
	run := newRunID()
	s := &Store{
		config: config, log: log, run: run, idPrefix: strconv.FormatUint(uint64(run), 36) + "-",
		machine:   machine.New(),
		sorting:   make(chan struct{}, maxSorting),
		pending:   map[uint64]*call{},
		waiting:   map[uint64]*call{},
		sessions:  map[string]*session{},
		vacancies: vacancies{},
		txs:       map[string]*activeTx{},
		doubts:    map[string]*time.Timer{},
		changed:   make(chan struct{}),
		pools:     map[time.Duration]*poolClock{},
		pids:      map[int]*processWatch{},
		caches:    map[string]map[*Stream]struct{}{},
	}
	s.admission = newAdmission()
	s.plain = s.NewStream(config.Broadcast)
	if config.Terms != nil {
		s.lease, s.refusal = newLease(*config.Terms), errNotJoined
	}
	if err := log.Start(replica{s}); err != nil {
		return nil, err
	}
	if s.lease == nil {
		s.send(machine.Command{Op: machine.OpStartRun, Name: config.Member})
	} else {
		s.watchers.Go(s.keepLease)
	}
	return s, nil
}

func newRunID() machine.RunID {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return machine.RunID(binary.LittleEndian.Uint64(random[:]) | 1<<63)
}

// Close stops the log, fails what is unanswered and ends this member's sessions.
func (s *Store) Close() error {
	s.closeAdmission()
	s.order.Lock()
	s.mu.Lock()
	again := s.closed
	s.closed, s.refusal = true, errClosed
	if s.lease != nil {
		s.lease.end()
	}
	s.mu.Unlock()
	s.order.Unlock()
	if again {
		return nil
	}
	err := s.log.Close()
	s.update(func() {
		s.failCalls(s.number, errClosed)
		s.dropSessions()
		for _, timer := range s.doubts {
			timer.Stop()
		}
		for _, clock := range s.pools {
			stop(clock.timer)
		}
	})
	s.kept.drop(func(*keptListing) bool { return true })
	s.watchers.Wait()
	return err
}

// newID returns an id that no other run makes.
func (s *Store) newID(kind string) string {
	return s.idPrefix + kind + strconv.FormatUint(s.ids.Add(1), 10)
}

func (s *Store) tableOn(table string) bool { return !slices.Contains(s.config.TablesOff, table) }

// update calls change with mu held, and then delivers what it has left for later.
func (s *Store) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	s.deliver()
}

func stop(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
