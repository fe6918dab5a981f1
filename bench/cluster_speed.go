package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"

	etcd "go.etcd.io/etcd/client/v3"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

func init() { register("cluster-speed", withCluster(measureClusterSpeed)) }

const hotClients = 8

func measureClusterSpeed(ctx context.Context, c cluster) (figures []figure, err error) {
	if c, err = c.whole(ctx); err != nil {
		return nil, err
	}
	all, stop, err := (&rig{dir: filepath.Dir(c[0].dir)}).startEtcdCluster(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	defer all.Close()
	// One connection to each member, the leader first, on both sides.
	var ours []*fwd.Client
	var theirs []*etcd.Client
	for i, endpoint := range all.Endpoints() {
		own, err1 := c[i].dial(ctx)
		rival, err2 := etcd.New(etcd.Config{Endpoints: []string{endpoint}})
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		defer own.Close()
		defer rival.Close()
		_, err1 = rival.Get(ctx, "elected")
		status, err2 := rival.Status(ctx, endpoint)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		at := len(theirs)
		if status.Leader == status.Header.MemberId {
			at = 0
		}
		ours, theirs = append(ours, own), slices.Insert(theirs, at, rival)
	}
	for _, contest := range []struct {
		name, target   string
		first, clients int
		key            func(int) string
		hasty          bool
	}{
		{"1 client on the leader", ">= 1", 0, 1, strconv.Itoa, false},
		{"1 client on a follower", ">= 1", 1, 1, strconv.Itoa, false},
		{"1 on the leader, not awaiting releases", ">= 2.5", 0, 1, strconv.Itoa, true},
		{"1 on a follower, not awaiting releases", ">= 2.5", 1, 1, strconv.Itoa, true},
		{"64 clients over all", ">= 5", 0, manyClients, strconv.Itoa, false},
		{"8 clients on one key (target: 0.5 k/s)", "", 0, hotClients, func(int) string { return "hot" }, false},
	} {
		var own, rival []pair
		for i := range contest.clients {
			member := (contest.first + i) % clusterSize
			one, err1 := sessionPair(ctx, ours[member], contest.key(i), fwd.SessionOptions{ReleaseWithoutWaiting: contest.hasty})
			other, err2 := etcdPair(ctx, theirs[member], contest.key(i))
			if err := errors.Join(err1, err2); err != nil {
				return figures, err
			}
			own, rival = append(own, one), append(rival, other)
		}
		found, err := race(contest.target, []contender{{"etcd", rival}}, contender{contest.name, own})
		if figures = append(figures, found...); err != nil {
			return figures, err
		}
	}
	return figures, nil
}
