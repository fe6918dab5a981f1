package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	importTurn = 2 * time.Second
	// stagedLife removes the records of an import whose node died.
	stagedLife = 10 * time.Minute
)

// An upload is a tree on its way into Redis: staged piece by piece under a key
// of its own, and then renamed into place.
type upload struct {
	*Store
	new     *tree.Tree
	key     string
	records int // 0 until staged
}

func (s *Store) newUpload(t *tree.Tree) *upload {
	return &upload{Store: s, new: t, key: prefix(s.Cluster) + "staged:" + rand.Text()}
}

func (u *upload) stage(ctx context.Context) error {
	if u.records > 0 {
		return nil
	}
	records := u.new.Records()
	for chunk := range slices.Chunk(records, recordsPerCall) {
		fields := make([]any, 0, 2*len(chunk))
		for _, step := range chunk {
			fields = append(fields, step.ID, encode(step.Record))
		}
		tx := u.client.TxPipeline()
		put, expire := tx.HSet(ctx, u.key, fields...), tx.Expire(ctx, u.key, stagedLife)
		if _, err := tx.Exec(ctx); err != nil {
			// Exec's own error may be an EXECABORT, which names no cause.
			return unchanged(u.failed(cmp.Or(put.Err(), expire.Err(), err)))
		}
	}
	u.records = len(records)
	return nil
}

// discard removes what was staged and not used. Failing that, it expires.
func (u *upload) discard(ctx context.Context) {
	if u.records > 0 {
		u.client.Unlink(ctx, u.key)
	}
}

// replace saves old, which Redis holds at from, and puts the upload in its place.
func (u *upload) replace(ctx context.Context, old *tree.Tree, from, to position) (result wire.Imported, err error) {
	if err := u.stage(ctx); err != nil {
		return result, err
	}
	if old != nil {
		if result.Saved, err = u.save(ctx, old); err != nil {
			return result, unchanged(err)
		}
	}
	to.numbering = rand.Text()
	r := request{Numbering: to.numbering, Turn: importTurn.Milliseconds(), Claims: []claim{{"/", true}}, Staged: u.records}
	e := entry{Change: store.Everything(to.version, u.Member), Write: to.write, Previous: from.write}
	if to.cursor, err = u.commit(ctx, append(slices.Clip(u.keys), u.key), r, e); err != nil {
		return result, err
	}
	u.records = 0
	u.install(u.new, to, u.tree != nil && u.tree != old && !u.tree.Equal(u.new), u.Member)
	u.Log.Info("loaded the directory into Redis", "version", to.version, "replaced", from.version, "saved", result.Saved)
	result.Version, result.Changed = to.version, true
	return result, nil
}

// save keeps a tree beside the node's file, or in Redis if there is no room for it there.
func (s *Store) save(ctx context.Context, t *tree.Tree) (string, error) {
	xml := t.XML()
	if s.File != "" {
		name, err := disk.Keep(s.File, t.Version, xml)
		if err == nil {
			return name, nil
		}
		s.Log.Warn("saving the replaced directory in Redis instead", "error", err)
	}
	key := prefix(s.Cluster) + "replaced"
	if err := s.client.Set(ctx, key, xml, 0).Err(); err != nil {
		return "", fmt.Errorf("cannot save version %d: %w", t.Version, s.failed(err))
	}
	return "redis:" + key, nil
}

// current returns what Redis holds, or nil, without moving the copy.
func (s *Store) current(ctx context.Context) (*tree.Tree, position, error) {
	h, err := s.readHead(ctx, position{})
	if err != nil || h.write == "" {
		return nil, position{}, err
	} else if h.write == s.at.write {
		return s.tree, h.position, nil
	}
	return s.fetch(ctx)
}

// Import implements store.Store.
func (s *Store) Import(ctx context.Context, t *tree.Tree, force bool) (result wire.Imported, err error) {
	u := s.newUpload(t)
	defer u.discard(ctx)
	if err := u.stage(ctx); err != nil {
		return result, err
	}
	defer s.yield(ctx)
	err = s.contend(ctx, func() (err error) {
		if err := s.take(ctx, s.syncing); err != nil {
			return unchanged(err)
		}
		defer s.syncing.Give()
		result, err = u.attempt(ctx, force)
		return err
	})
	return result, err
}

func (u *upload) attempt(ctx context.Context, force bool) (result wire.Imported, err error) {
	// Writers wait while the version to be replaced is saved.
	if err := u.client.Set(ctx, u.keys[turnKey], u.writer, importTurn).Err(); err != nil {
		return result, unchanged(u.failed(err))
	}
	err = u.sync(ctx)
	old, from := u.tree, u.at
	if lostChanges(err) {
		old, from, err = u.current(ctx)
	}
	if err != nil {
		return result, unchanged(err)
	}
	to := position{version: max(u.new.Version, from.version+1, u.at.version+1), write: rand.Text()}
	if u.new.Version <= u.at.version && u.new.Equal(u.tree) {
		if from.write != "" && from.write == u.at.write {
			return wire.Imported{Version: from.version}, nil
		} else if u.at.write != "" && u.at.version > from.version {
			to = u.at // a copy goes back as it was, so the other nodes recognise it
		}
	}
	if err := store.CheckImport(u.new.Version, max(from.version, u.at.version), force); err != nil {
		return result, err
	}
	if result, err = u.replace(ctx, old, from, to); err == nil {
		u.report(nil)
	}
	return result, err
}

// forceLoad offers the copy to Redis, which takes it unless it has something newer.
func (s *Store) forceLoad(ctx context.Context) error {
	u := s.newUpload(s.tree)
	defer u.discard(ctx)
	err := s.contend(ctx, func() error { return u.offer(ctx) })
	s.loading = s.loading && err != nil
	return err
}

func (u *upload) offer(ctx context.Context) error {
	h, err := u.readHead(ctx, position{version: u.at.version})
	if err != nil {
		return err
	} else if h.replica {
		return u.failed(errReplica)
	} else if h.version > u.at.version {
		u.Log.Warn("not loading the file, as Redis has a higher version: `fwdsupervisor directory import --force` would replace that",
			"file", u.File, "version", u.at.version, "redis", h.version)
		return nil
	}
	old, from, err := u.current(ctx)
	if err != nil {
		return err
	} else if from.version > u.at.version {
		return errOvertaken
	} else if old != nil && from.version == u.at.version && (u.at.write != "" || old.Equal(u.new)) {
		return nil // at the same version, only a file that someone has edited is news
	}
	to := position{version: max(u.at.version, from.version+1), write: cmp.Or(u.at.write, rand.Text())}
	_, err = u.replace(ctx, old, from, to)
	return err
}
