// Package redisstore keeps the directory in Redis, with a copy in memory and on disk.
//
// Redis holds the tree's records in a hash, the id of each version's write in
// another, and the latest writes in a stream. A node plans a write on its copy,
// and one script makes it if Redis is still where the copy was.
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const retryPause = 250 * time.Millisecond

// Options describe Redis and this node.
type Options struct {
	Address               Address
	File, Cluster, Member string
	ForceLoad, Mirror     bool
	Publish               func(store.Change)
	Waiting               func(why string)
	Log                   *slog.Logger
}

// A Store is one node's view of the directory in Redis.
type Store struct {
	Options
	client     redis.UniversalClient
	keys       []string
	writer     string
	mirror     *mirror
	stop       context.CancelFunc
	follower   sync.WaitGroup
	freed      wait.Signal
	callFailed chan struct{} // wakes resyncAfterFailures

	writing store.Turn // queues this node's writers, so that readers pass them
	syncing store.Turn // is held to move the copy
	loading bool       // the file has yet to be offered to Redis
	seen    string     // the stream's last id when we last looked

	mu      sync.RWMutex // with syncing, to change what follows; either is enough to read tree and at
	tree    *tree.Tree
	at      position // without a write if the tree came from a file that is no exact copy
	problem error
}

// LoadCopy reads a node's file. It gives a nil tree if that is missing or empty.
func LoadCopy(file *disk.File) (*tree.Tree, string, error) {
	if info, err := os.Stat(file.Path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 && info.Mode().IsRegular() {
		_, _ = file.Read() // to note its state
		return nil, "", nil
	}
	return file.Load()
}

// Open returns once there is a directory to serve, from Redis or from the copy.
func Open(ctx context.Context, o Options) (_ *Store, err error) {
	s := &Store{Options: o, keys: keysOf(o.Cluster), writer: rand.Text()}
	s.writing, s.syncing, s.callFailed = make(store.Turn, 1), make(store.Turn, 1), make(chan struct{}, 1)
	s.mirror = newMirror(s)
	if s.tree, s.at.write, err = LoadCopy(&s.mirror.file); err != nil {
		return nil, err
	} else if s.tree != nil {
		s.at.version, s.loading = s.tree.Version, o.ForceLoad
	}
	silence()
	s.client = o.Address.connect()
	if err := s.await(ctx); err != nil {
		_ = s.client.Close()
		return nil, err
	}
	s.mirror.start()
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.follower.Go(func() { s.follow(ctx) })
	s.follower.Go(func() { s.resyncAfterFailures(ctx) })
	return s, nil
}

func (s *Store) await(ctx context.Context) error {
	for said := ""; ; {
		err := s.greet(ctx)
		why := fmt.Sprintf("Redis at %s to answer", s.Address)
		switch {
		case err == nil, errors.Is(err, errBehind):
			return nil
		case misconfigured(err):
			return err
		case errors.Is(err, errEmpty):
			why = fmt.Sprintf("a node with --force-load to seed the directory in Redis at %s", s.Address)
		case wire.AsError(err).Code == wire.Locked:
			why = "the directory's locks to be freed, to load " + s.File
		case ctx.Err() == nil && (s.at.version > 0 || s.loading): // a file without a version never was a copy
			return nil
		case answered(err), errors.Is(err, errReplica):
			why = fmt.Sprintf("Redis to serve the directory (%v)", err)
		}
		if why != said && ctx.Err() == nil {
			said = why
			s.Waiting(why)
		}
		if !wait.Sleep(ctx, retryPause) {
			return fmt.Errorf("gave up waiting for %s: %w", why, context.Cause(ctx))
		}
	}
}

// greet pings before it synchronises, because Redis answers a long command
// that lacks a password with a protocol error, which hides the cause. A
// Redis that cannot save refuses PING, and still serves reads.
func (s *Store) greet(ctx context.Context) error {
	err := s.client.Ping(ctx).Err()
	if err == nil || redis.IsPermissionError(err) || unwritable(err) {
		return s.sync(ctx)
	}
	s.report(s.failed(err))
	return s.failed(err)
}

// Refresh implements store.Store. During an outage it leaves the trying to resyncAfterFailures.
func (s *Store) Refresh(ctx context.Context) error {
	if problem := s.lastProblem(); problem != nil {
		return problem
	}
	if err := s.take(ctx, s.syncing); err != nil {
		return err
	}
	defer s.syncing.Give()
	return s.sync(ctx)
}

func (s *Store) lastProblem() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.problem
}

func (s *Store) take(ctx context.Context, turn store.Turn) error {
	ctx, cancel := s.bounded(ctx, operationTimeout)
	defer cancel()
	return turn.Take(ctx)
}

// View implements store.Store.
func (s *Store) View(read func(*tree.Tree)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	read(s.tree)
}

// Close catches up a last time if Redis answers, and flushes the mirror.
func (s *Store) Close(ctx context.Context) error {
	last, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	if err := s.Refresh(last); err != nil {
		s.Log.Warn("the directory's copy may be stale", "error", err)
	}
	cancel()
	s.stop()
	_ = s.client.Close() // the only thing that interrupts a blocked read
	err := s.mirror.close(ctx)
	s.follower.Wait()
	return err
}
