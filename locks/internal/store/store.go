// Package store is one member's view of the shared state. It turns requests
// into commands, applies the log to its own machine, answers its own commands
// from that, and runs the timers of its own sessions.
package store

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Config is explained by package locks. No field but Pools, TablesOff, Terms and Ended may be nil.
type Config struct {
	Member    string
	Pools     map[string]time.Duration
	TablesOff []string
	MapLimit  uint64 // 0 for none
	Admit     func(kind, id string) (end func(machine.Outcome), ok bool)
	Broadcast func(event string, data any)
	Terms     *roster.Terms
	Log       *slog.Logger
	// Ended tells which of the marked transactions have ended, and whether each committed.
	// An error says why some may be missing.
	Ended func(context.Context, []wire.OnePhase) (map[wire.OnePhase]bool, error)
}

// Store is safe for concurrent use. Its parts share the proposer's lock.
type Store struct {
	*proposer
	admission   admission
	sessions    sessionTable
	doubts      doubtTimers
	pools       poolTimers
	expiries    entryTimers
	subscribers subscribers
	lister      lister
	lease       *lease // nil on a single server
	restoring   sync.Mutex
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
	p := &proposer{
		config: config, log: log, run: run, idPrefix: strconv.FormatUint(uint64(run), 36) + "-",
		machine: machine.New(), pending: map[uint64]*call{}, waiting: map[uint64]*call{},
	}
	s := &Store{proposer: p, subscribers: subscribers{sets[string, *Stream]{}}}
	s.admission = admission{proposer: p, costOf: s.costOf, lanes: map[*lane]struct{}{}, acquires: sets[string, *request]{}, writing: map[entryRef]int{}}
	s.sessions = sessionTable{
		proposer: p, admission: &s.admission, plain: s.NewStream(config.Broadcast),
		byID: map[string]*session{}, unattached: sets[string, string]{}, txs: map[string]*activeTx{},
		processes: processWatches{proposer: p, byPID: map[int]*processWatch{}, exited: func(ids map[string]struct{}) { s.sessions.endAfterWaiting(processEnded, ids) }},
	}
	s.covered = coveredLocks{proposer: p, sessions: &s.sessions, byTx: sets[string, *coveredLock]{}}
	s.doubts = doubtTimers{proposer: p, sessions: &s.sessions, timers: map[string]*time.Timer{}, settler: newSettler(p)}
	s.expiries = entryTimers{proposer: p, deadlines: newDeadlines()}
	s.pools = poolTimers{proposer: p, clocks: map[time.Duration]*poolClock{}}
	s.lister = lister{proposer: p, sorting: make(chan struct{}, maxSorting)}
	if config.Terms != nil {
		s.lease, s.refusal = newLease(*config.Terms, &s.sessions, s.subscribers), errNotJoined
	}
	if err := log.Start(replica{s}); err != nil {
		return nil, err
	}
	if s.lease == nil {
		s.send(machine.Command{Op: machine.OpStartRun, Name: config.Member})
	} else {
		s.goroutines.Go(s.lease.keep)
	}
	return s, nil
}

func newRunID() machine.RunID { return machine.RunID(rand.Uint64() | 1<<63) }

// Close stops the log, fails what is unanswered and ends this member's sessions.
func (s *Store) Close() error {
	s.admission.close()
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
		s.sessions.dropSessions()
		for _, timer := range s.doubts.timers {
			timer.Stop()
		}
		for _, clock := range s.pools.clocks {
			stop(clock.timer)
		}
		stop(s.expiries.timer)
		s.doubts.settler.stop()
	})
	s.lister.kept.drop(func(*keptListing) bool { return true })
	s.goroutines.Wait()
	return err
}

// SetLimits is explained by package locks.
func (s *Store) SetLimits(pools map[string]time.Duration, mapLimit uint64) {
	s.update(func() { s.config.Pools, s.config.MapLimit = pools, mapLimit })
}

func (s *Store) tableOn(table string) bool { return !slices.Contains(s.config.TablesOff, table) }

// sets has a set of values for each key, and keeps none that is empty.
type sets[K, V comparable] map[K]map[V]struct{}

func (s sets[K, V]) add(key K, value V) {
	if s[key] == nil {
		s[key] = map[V]struct{}{}
	}
	s[key][value] = struct{}{}
}

func (s sets[K, V]) remove(key K, value V) {
	if delete(s[key], value); len(s[key]) == 0 {
		delete(s, key)
	}
}

func stop(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
