package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	// operationTimeout bounds the wait for a turn, and for the outcome of a write.
	operationTimeout = 4 * time.Second
	writeTurn        = 200 * time.Millisecond
	keptHistory      = 100_000
	// The stream keeps fewer entries after a large one, to bound its memory.
	keptEntries, keptIfLarge, largeEntry = 1000, 16, 64 << 10
)

// A request is what commit.lua checks and records.
type request struct {
	Version   uint64       `json:"version,string"`
	Forget    uint64       `json:"forget,string"`
	Keep      int          `json:"keep,string"`
	Turn      int64        `json:"turn,string"`
	Write     string       `json:"write"`
	Previous  string       `json:"previous"`
	Numbering string       `json:"numbering"`
	Writer    string       `json:"writer"`
	Owner     string       `json:"owner"`
	Holding   []store.Lock `json:"holding,omitempty"`
	Claims    []claim      `json:"claims"`
	Staged    int          `json:"staged,omitempty"` // the number of records, for an import
}

type claim struct {
	Path tree.Path `json:"path"`
	Deep bool      `json:"deep"`
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, b store.Batch) (version uint64, err error) {
	if err := s.take(ctx, s.writing); err != nil {
		return 0, unchanged(err)
	}
	defer s.writing.Give()
	err = s.contend(ctx, func() (err error) {
		if err := s.take(ctx, s.syncing); err != nil {
			return unchanged(err)
		}
		defer s.syncing.Give()
		version, err = s.write(ctx, b)
		return err
	})
	return version, err
}

// contend repeats attempt for as long as other writers come first.
func (s *Store) contend(ctx context.Context, attempt func() error) error {
	for tries, began := 0, time.Now(); ; tries++ {
		err := attempt()
		if !errors.Is(err, errOvertaken) {
			if err != nil && tries > 0 {
				s.yield(ctx)
			}
			return err
		} else if tries > 2 && time.Since(began) > operationTimeout {
			return unchanged(err)
		} else if !wait.Sleep(ctx, time.Duration(min(tries, 20))*250*time.Microsecond) {
			return unchanged(context.Cause(ctx))
		}
	}
}

// yield gives up a turn that this node will not use. Failing that, it expires.
func (s *Store) yield(ctx context.Context) {
	yieldScript.Run(ctx, s.client, []string{s.keys[turnKey]}, s.writer)
}

func unchanged(err error) error { return fmt.Errorf("the directory was not changed: %w", err) }

func (s *Store) write(ctx context.Context, b store.Batch) (uint64, error) {
	if err := s.sync(ctx); err != nil {
		return 0, unchanged(err)
	}
	s.mu.Lock()
	steps, err := b.Plan(s.tree)
	s.mu.Unlock()
	if err != nil {
		return 0, err
	}
	e := entry{Change: store.Change{Version: s.at.version + 1, Paths: b.Paths(), Member: s.Member}, Write: rand.Text(), Previous: s.at.write, Steps: steps}
	r := request{Numbering: s.at.numbering, Turn: writeTurn.Milliseconds(), Owner: b.Owner, Holding: b.Holding}
	for _, edit := range b.Edits {
		r.Claims = append(r.Claims, claim{edit.Path, edit.Delete})
	}
	if e.cursor, err = s.commit(ctx, s.keys, r, e); err != nil {
		return 0, err
	}
	return e.Version, s.advance(e)
}

// commit sends a write until Redis has answered it, and returns its place in
// the stream, which is unknown if an earlier sending made it.
func (s *Store) commit(ctx context.Context, keys []string, r request, e entry) (cursor string, err error) {
	change := encode(e)
	r.Version, r.Write, r.Previous, r.Writer = e.Version, e.Write, e.Previous, s.writer
	r.Forget, r.Keep = e.Version-min(e.Version, keptHistory), keptEntries
	if len(change) > largeEntry {
		r.Keep = keptIfLarge
	}
	args := []any{encode(r), change}
	for _, step := range e.Steps {
		if step.Record == nil {
			args = append(args, step.ID, "")
		} else {
			args = append(args, step.ID, encode(step.Record))
		}
	}
	ctx, cancel := s.bounded(ctx, operationTimeout)
	defer cancel()
	for first := true; ; first = false {
		reply, err := commitScript.Run(ctx, s.client, keys, args...).StringSlice()
		if err == nil {
			return verdict(reply)
		} else if first && refused(err) {
			return "", unchanged(s.failed(err))
		} else if !wait.Sleep(ctx, 50*time.Millisecond) {
			return "", wire.Errorf(wire.Unavailable, "the change may or may not have been made: %v", s.failed(err))
		}
	}
}
