package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	mapName    = "chaos"
	seats      = 6
	counters   = 2
	prefixOdds = 8
	lockWait   = 300 * time.Millisecond
	// moment is left between a read and the write that depends on it, for a second holder to fall into.
	moment    = 10 * time.Millisecond
	keyPeriod = 200 * time.Millisecond
)

func seatKey(i int) string      { return fmt.Sprint("seat-", i) }
func counterKey(i int) string   { return fmt.Sprint("counter-", i) }
func orderKey(tx string) string { return "order-" + tx }

// hold calls use under the locks, and records the hold.
func (j *journal) hold(ctx context.Context, s *client.Session, keys []string, wait time.Duration, use func(token uint64) error) error {
	call := now()
	lock, err := s.AcquireAll(ctx, keys, client.LockOptions{Wait: wait})
	if err != nil {
		return err
	}
	return j.record(ctx, lock, call, keys, use)
}

// holdEitherWay is hold, but now and then under a lock on the prefix of the keys, which the checker takes for theirs.
func (a *app) holdEitherWay(ctx context.Context, s *client.Session, keys []string, use func(token uint64) error) error {
	if rand.N(prefixOdds) > 0 {
		return a.hold(ctx, s, keys, lockWait, use)
	}
	call := now()
	prefix, err := s.AcquirePrefix(ctx, strings.TrimRight(keys[0], "0123456789"), client.LockOptions{Wait: 2 * lockWait})
	if errors.Is(err, client.Invalid) { // until all are upgraded
		return a.hold(ctx, s, keys, lockWait, use)
	} else if err != nil {
		return err
	}
	return a.record(ctx, prefix, call, keys, func(uint64) error {
		beneath, err := s.AcquireAll(ctx, keys, client.LockOptions{NoWait: true})
		if err != nil {
			return err
		}
		a.note(event{Kind: covered})
		return errors.Join(use(beneath.Token()), beneath.Release(ctx))
	})
}

func (j *journal) record(ctx context.Context, lock *client.Lock, call int64, keys []string, use func(token uint64) error) error {
	noteAll := func(k kind) {
		for _, key := range keys {
			j.note(event{Kind: k, Key: key, Token: lock.Token(), Call: call})
		}
	}
	noteAll(acquired)
	err := use(lock.Token())
	noteAll(used)
	if err := lock.Release(ctx); err != nil {
		return err
	}
	noteAll(released)
	return err
}

// get gives an empty value and version 0 for a missing entry.
func get(ctx context.Context, c *client.Client, key string) (value string, version uint64, err error) {
	entry, err := c.Map(mapName).Get(ctx, key)
	if errors.Is(err, client.NotFound) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, err
	}
	err = json.Unmarshal(entry.Value, &value)
	return value, entry.Version, err
}

// readFresh is for a caller whose member has all that was written before call. Other reads may lag.
func (j *journal) readFresh(ctx context.Context, c *client.Client, key string, call int64) error {
	value, _, err := get(ctx, c, key)
	if err == nil {
		j.note(event{Kind: read, Key: key, Value: value, Call: call})
	}
	return err
}

func (a *app) put(ctx context.Context, e event, guard client.Guard, refusal client.Code) error {
	e.Value, e.Outcome, e.Call = a.uniqueValue(), unknown, now()
	a.note(e)
	_, err := a.supervisor.Map(mapName).Put(ctx, e.Key, e.Value, guard)
	e.Outcome = outcomeOf(err, refusal)
	a.note(e)
	return err
}

// sit takes a seat and acts as its holder until a guarded write has gone
// through. On a member that has lost its cluster, that is until it is killed.
func (a *app) sit(ctx context.Context, s *client.Session) error {
	key := seatKey(rand.N(seats))
	var write func() error
	err := a.holdEitherWay(ctx, s, []string{key}, func(token uint64) error {
		write = func() error {
			return a.put(ctx, event{Kind: written, Key: key, Token: token}, client.IfHeld(key, token), client.LockLost)
		}
		defer a.keepUsing(key, token)()
		err := a.readFresh(ctx, a.supervisor, key, now())
		for time.Sleep(2 * meanPause); write() != nil; {
			time.Sleep(meanPause)
		}
		return err
	})
	if err != nil {
		return err
	}
	must(os.WriteFile(filepath.Join(a.home, workedFile), nil, 0o600))
	if rand.N(4) == 0 {
		_ = write() // the token is stale, so the checker wants a refusal
	}
	return nil
}

func (a *app) keepUsing(key string, token uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var using sync.WaitGroup
	using.Go(func() {
		for ; ctx.Err() == nil; wait.Sleep(ctx, 3*moment) {
			a.note(event{Kind: used, Key: key, Token: token})
		}
	})
	return func() { cancel(); using.Wait() }
}

// swap replaces a value with no lock, if its version is still the one that was read.
func (a *app) swap(ctx context.Context, _ *client.Session) error {
	key := counterKey(rand.N(counters))
	old, version, err := get(ctx, a.supervisor, key)
	if err != nil {
		return err
	}
	time.Sleep(moment)
	return a.put(ctx, event{Kind: swapped, Key: key, Old: old}, client.IfVersion(version), client.Conflict)
}

// claimKey takes the key that all apps want just now, unless its file shows it taken.
func (a *app) claimKey(ctx context.Context, s *client.Session) error {
	key, record := fmt.Sprint(now()/int64(keyPeriod)), a.uniqueValue()
	tx, err := s.Begin(ctx, client.TxOptions{})
	if err != nil {
		return err
	}
	if err := tx.Claim(ctx, "keys", key, record); err != nil {
		return err
	}
	if _, err := os.Stat(a.stage.path("keys", key)); err != nil {
		time.Sleep(3 * moment)
		a.note(event{Kind: claimed, Key: key, Value: record})
		must(os.WriteFile(a.stage.path("keys", key), nil, 0o600))
	}
	return tx.Commit(ctx)
}

// prepare leaves a transaction in doubt, with a lock, for the administrator.
func (a *app) prepare(ctx context.Context, s *client.Session) error {
	time.Sleep(2 * meanPause)
	return a.prepareWith(ctx, s)
}

// prepareWith has the transaction lock again what the session holds.
func (a *app) prepareWith(ctx context.Context, s *client.Session, held ...string) error {
	tx, err := s.Begin(ctx, client.TxOptions{ID: a.uniqueValue()})
	if err != nil {
		return err
	}
	for _, key := range held {
		again := fmt.Sprintf(`{"session":%q,"key":%q}`, s.ID(), key) // which the Go client refuses
		if err := discard(ctx, filepath.Join(a.home, socketFile), http.MethodPost, "lock/acquire", again); err != nil {
			return err
		}
	}
	lock, err := s.Acquire(ctx, orderKey(tx.ID()), client.LockOptions{NoWait: true})
	if err != nil {
		return err
	}
	if err := errors.Join(lock.Release(ctx), tx.Prepare(ctx)); err != nil {
		return err
	}
	a.note(event{Kind: prepared, Key: tx.ID()})
	return nil
}
