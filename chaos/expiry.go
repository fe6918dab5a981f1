package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

const timedMap = "expiring"

// Each has a key of its own. The longest outlasts a restart, and often the member that timed it.
var timesToLive = []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, time.Second, 5 * time.Second}

// takeTimed writes an entry that must not exist, and that nobody deletes. So each
// success shows that the one before has expired.
func (a *app) takeTimed(ctx context.Context, _ *client.Session) error {
	ttl, call := timesToLive[rand.N(len(timesToLive))], now()
	entry, err := a.supervisor.Map(timedMap).WithTTL(ttl).Put(ctx, ttl.String(), a.who, client.IfVersion(0))
	switch {
	case err == nil:
		a.note(event{Kind: timed, Key: entry.Key, Token: entry.Version, TTL: ttl, Call: call})
	case errors.Is(err, client.Conflict), errors.Is(err, client.Invalid): // the latter until all are upgraded
		return nil
	}
	return err
}

// awaitExpiries is for when the apps are quiet.
func (m *member) awaitExpiries(ctx context.Context) error {
	return await(ctx, "the entries of "+m.name+" to expire", func() error {
		return m.visit(ctx, waitLimit, func(ctx context.Context, supervisor *client.Client, _ *client.Session) error {
			for entry, err := range supervisor.Map(timedMap).List(ctx, "") {
				return cmp.Or(err, fmt.Errorf("it still has %s, with %s left", entry.Key, entry.TTL))
			}
			return nil
		})
	})
}

// leastOnceUpgraded is for work that a cluster cannot do before its upgrade is over.
func (c *cluster) leastOnceUpgraded(least int) int {
	if c.release != "" {
		return least / 4
	}
	return least
}

func checkExpiries(events []event, least int) (err error) {
	writes := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.Kind != timed })
	slices.SortFunc(writes, func(a, b event) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Token, b.Token)) })
	expiries := 0
	for i := 1; i < len(writes); i++ {
		old, next := writes[i-1], writes[i]
		switch early := old.TTL - time.Duration(next.Return-old.Call); {
		case old.Key != next.Key:
		case old.Token == next.Token:
			err = errors.Join(err, fmt.Errorf("the entry %s had version %d twice", old.Key, old.Token))
		case early > 0:
			err = errors.Join(err, fmt.Errorf("version %d of the entry %s expired at least %s early", old.Token, old.Key, early))
		default:
			expiries++
		}
	}
	if expiries < least {
		err = errors.Join(err, fmt.Errorf("too little work to show anything: %d expiries, of at least %d", expiries, least))
	}
	return err
}
