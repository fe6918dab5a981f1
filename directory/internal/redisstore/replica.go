package redisstore

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

var errReplica = errors.New("it is a replica, which may lag: name the primary or a Sentinel")

// runRead runs read.lua, and asks the same connection whether its server is a
// replica. HELLO tells that to any user, as ROLE and INFO do not.
func (s *Store) runRead(ctx context.Context, args ...any) (reply []string, replica bool, err error) {
	if _, ok := s.client.(*redis.ClusterClient); ok { // whose replicas send us on to their primary
		reply, err = readScript.Run(ctx, s.client, s.keys, args...).StringSlice()
		return reply, false, err
	}
	for _, eval := range []func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd{readScript.EvalSha, readScript.Eval} {
		pipe, hello := s.client.Pipeline(), redis.NewMapStringInterfaceCmd(ctx, "hello")
		read := eval(ctx, pipe, s.keys, args...)
		_ = pipe.Process(ctx, hello)
		if _, err := pipe.Exec(ctx); err != nil && !answered(err) {
			return nil, false, err
		} else if err := hello.Err(); err != nil && !answered(err) { // a proxy may not know the command
			return nil, false, err
		}
		replica = hello.Val()["role"] == "replica"
		if reply, err = read.StringSlice(); !hasCode(err, "NOSCRIPT") {
			break
		}
	}
	if replica {
		s.hangUp(ctx)
	}
	return reply, replica, err
}

// hangUp sends a write that changes nothing. go-redis closes a connection that
// answers READONLY, and the next one may reach the new primary.
func (s *Store) hangUp(ctx context.Context) {
	pipe := s.client.Pipeline()
	pipe.HDel(ctx, s.keys[locksKey], "")
	_, _ = pipe.Exec(ctx)
}

// followReplica takes only what follows on from the copy: a replica that lacks
// some of it has lost nothing.
func (s *Store) followReplica(ctx context.Context, h head) error {
	if h.write != "" && h.version >= s.at.version && (s.at.write == "" || s.at.write == h.ancestor) {
		if _, err := s.approach(ctx, h); err != nil && !lostChanges(err) {
			return err
		}
	}
	return s.failed(errReplica)
}
