package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	recordsPerCall = 1000
	fetchAttempts  = 5
)

var (
	errEmpty  = errors.New("the directory in Redis is empty")
	errBehind = errors.New("the directory in Redis is older than this node's copy")
	errMoved  = errors.New("the directory in Redis changed too much while it was read, or is damaged")
)

func lostChanges(err error) bool { return errors.Is(err, errBehind) || errors.Is(err, errEmpty) }

// sync brings the copy to Redis's head, and seeds Redis if this node may. Its
// caller holds syncing.
func (s *Store) sync(ctx context.Context) error {
	var err error
	if s.loading {
		err = s.forceLoad(ctx)
	}
	if err == nil {
		err = s.catchUp(ctx)
	}
	if errors.Is(err, errEmpty) && s.ForceLoad && s.tree != nil {
		if err = s.forceLoad(ctx); err == nil {
			err = s.catchUp(ctx)
		}
	}
	if err == nil || ctx.Err() == nil {
		s.report(err)
	}
	return err
}

// report logs each change of health once.
func (s *Store) report(err error) {
	s.mu.Lock()
	was := s.problem
	s.problem = err
	s.mu.Unlock()
	if err != nil && !lostChanges(err) {
		wait.Wake(s.callFailed)
	}
	switch {
	case err == nil && was != nil:
		s.Log.Info("the directory follows Redis", "version", s.at.version)
	case lostChanges(err):
		if !lostChanges(was) && s.at.write != "" || errors.Is(err, errBehind) && !errors.Is(was, errBehind) {
			s.Log.Error("Redis has lost changes to the directory; this node keeps its copy and refuses writes", "error", err)
		}
	case err != nil && (was == nil || lostChanges(was)):
		s.Log.Warn("the directory cannot follow Redis", "error", err)
	}
}

func (s *Store) catchUp(ctx context.Context) error {
	for {
		h, err := s.readHead(ctx, s.at)
		if err != nil {
			return err
		}
		s.seen = h.cursor
		if h.replica {
			return s.followReplica(ctx, h)
		} else if h.write == "" || h.version < s.at.version {
			return s.behind(h)
		} else if arrived, err := s.approach(ctx, h); arrived || err != nil {
			return err
		}
	}
}

// approach moves the copy towards h, which may be more than one read away.
func (s *Store) approach(ctx context.Context, h head) (arrived bool, err error) {
	if h.numbering != s.at.numbering {
		return true, s.reload(ctx, h.ancestor)
	}
	from := s.at
	s.replay(h.entries)
	if s.at.write == h.write {
		s.mu.Lock()
		s.at.cursor = h.cursor
		s.mu.Unlock()
		return true, nil
	} else if s.at == from {
		return true, s.reload(ctx, h.ancestor)
	}
	return false, nil
}

func (s *Store) behind(h head) error {
	if s.tree == nil {
		return errEmpty
	}
	err := errEmpty
	if h.write != "" {
		err = errBehind
	}
	return fmt.Errorf("%w (version %d at %s, %d here): on the node with the highest version, run "+
		"`fwdsupervisor directory export | fwdsupervisor directory import -`, or start it with --force-load", err, h.version, s.Address, s.at.version)
}

// replay applies the entries that follow on from the copy.
func (s *Store) replay(entries []entry) {
	for _, e := range entries {
		if e.Previous == s.at.write && len(e.Steps) > 0 && s.advance(e) != nil {
			return
		}
	}
}

func (s *Store) advance(e entry) error {
	s.mu.Lock()
	_, err := s.tree.Apply(e.Steps)
	if err == nil {
		s.tree.Version, s.at = e.Version, s.at.after(e)
	}
	s.mu.Unlock()
	if err == nil {
		s.announce(e.Change)
	}
	return err
}

func (s *Store) announce(change store.Change) {
	wait.Wake(s.mirror.dirty)
	s.Publish(change)
}

// reload replaces the copy with all that Redis holds. ancestor is the write
// that made the copy's version there.
func (s *Store) reload(ctx context.Context, ancestor string) error {
	t, at, err := s.fetch(ctx)
	if err != nil {
		return err
	} else if at.version < s.at.version {
		return s.behind(head{position: at})
	}
	foreign := s.tree != nil && (ancestor == "" || ancestor != s.at.write) && !s.tree.Equal(t)
	if foreign && s.at.write != "" {
		s.Log.Error("the directory in Redis is not known to descend from this node's copy, and replaces it: "+
			"compare the two, and set again what is missing", "copy", s.at.version, "redis", at.version)
	}
	s.install(t, at, foreign, "")
	return nil
}

// install makes t the copy. If the old one is foreign to it, the mirror keeps that.
func (s *Store) install(t *tree.Tree, at position, foreign bool, member string) {
	s.mu.Lock()
	renumbered := at.write == s.at.write
	s.tree, s.at, t.Version = t, at, at.version
	if foreign {
		s.mirror.foreign.Store(true)
	}
	s.mu.Unlock()
	if !renumbered {
		s.announce(store.Everything(at.version, member))
	}
}

func (s *Store) fetch(ctx context.Context) (t *tree.Tree, at position, err error) {
	for range fetchAttempts {
		if t, at, err = s.fetchOnce(ctx); !errors.Is(err, errMoved) {
			break
		}
	}
	return t, at, err
}

// fetchOnce reads the records a few at a time, so as not to hold Redis up, and
// then replays over them whatever was written meanwhile.
func (s *Store) fetchOnce(ctx context.Context) (*tree.Tree, position, error) {
	h, err := s.readHead(ctx, position{})
	if err != nil {
		return nil, position{}, err
	}
	at := h.position
	records, err := s.scan(ctx)
	for err == nil {
		if h, err = s.readHead(ctx, at); err != nil {
			break
		}
		from := at
		if at = patch(records, at, h.entries); at.write == h.write && at.numbering == h.numbering && len(records) == h.records {
			t, err := tree.Build(at.version, records)
			return t, at, err
		} else if at == from {
			err = errMoved
		}
	}
	return nil, at, err
}

func patch(records map[uint64]*tree.Record, at position, entries []entry) position {
	for _, e := range entries {
		if e.Previous != at.write || len(e.Steps) == 0 {
			break
		}
		for _, step := range e.Steps {
			if records[step.ID] = step.Record; step.Record == nil {
				delete(records, step.ID)
			}
		}
		at = at.after(e)
	}
	return at
}

func (s *Store) scan(ctx context.Context) (map[uint64]*tree.Record, error) {
	records := map[uint64]*tree.Record{}
	for cursor := uint64(0); ; {
		fields, next, err := s.client.HScan(ctx, s.keys[treeKey], cursor, "[0-9]*", recordsPerCall).Result()
		if err != nil {
			return nil, s.failed(err)
		}
		for ; len(fields) > 0; fields = fields[2:] {
			id, err := strconv.ParseUint(fields[0], 10, 64)
			record := new(tree.Record)
			if err := errors.Join(err, json.Unmarshal([]byte(fields[1]), record)); err != nil {
				return nil, s.failed(fmt.Errorf("its record %s is damaged: %w", fields[0], err))
			}
			records[id] = record
		}
		if cursor = next; cursor == 0 {
			return records, nil
		}
	}
}
