package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// These are for each second of the lease.
const (
	patches      = 20
	batchKeys    = 5_000
	listedLocks  = 40_000
	hoardedLocks = 20_000
	bulkEntries  = 200
)

const (
	patchedKey   = "patched"
	patchedBytes = 900_000
	bulkBytes    = 100_000
	heavyClients = 4
	hoardTx      = "hoard"
)

// heavyTurn lets one heavy client run at a time, since all clusters share the processors.
var heavyTurn sync.Mutex

func bulkKey(i int) string { return fmt.Sprint("bulk-", i) }

func (s setup) sized(perSecond int) int {
	return max(int(float64(perSecond)*s.lease.Seconds()*s.load), 1)
}

type heavyJob func(context.Context, *member, *client.Client, *client.Session) error

// heavy makes a fault of a job that keeps within every stated limit. Other faults may cut it short.
func heavy(job heavyJob) injection {
	return func(ctx context.Context, f fault) error {
		c, m := f.victim.cluster, f.victim
		if m.name == locatorName {
			m = c.members[0]
		}
		heavyTurn.Lock()
		defer heavyTurn.Unlock()
		c.timeline.Printf("%s has its turn", f.name)
		began := false
		err := m.visit(ctx, 5*c.lease, func(ctx context.Context, supervisor *client.Client, s *client.Session) error {
			began = true
			return job(ctx, m, supervisor, s)
		})
		switch {
		case !began:
			return errNoTarget
		case errors.Is(err, client.Invalid) || errors.Is(err, client.TooLarge):
			return fmt.Errorf("%s was refused: %w", f.name, err)
		case err != nil:
			c.timeline.Printf("%s was cut short: %.200v", f.name, err)
		default:
			c.score.add(checks, "heavy jobs finished", 1)
		}
		return nil
	}
}

func atOnce(n int, do func(i int) error) error {
	errs := make([]error, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { errs[i] = do(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}

func patchLargeValue(ctx context.Context, m *member, supervisor *client.Client, _ *client.Session) error {
	// Many small fields cost more to merge than one long one.
	value := map[string]string{}
	for i := range patchedBytes / 30 {
		value[fmt.Sprintf("field-%06d", i)] = "twelve bytes"
	}
	if _, err := supervisor.Map(mapName).Put(ctx, patchedKey, value); err != nil {
		return err
	}
	return atOnce(m.cluster.sized(patches), func(i int) error {
		return discard(ctx, m.socket(), http.MethodPost, "map/patch", fmt.Sprintf(`{"map":%q,"key":%q,"value":{"count":%d}}`, mapName, patchedKey, i))
	})
}

func manyKeys(prefix string, from, n int) []string {
	return numbered(func(i int) string { return fmt.Sprint(prefix, from+i) }, n)
}

// lockLargeBatches has each batch share half of its keys with the next, so that they queue.
func lockLargeBatches(ctx context.Context, m *member, supervisor *client.Client, _ *client.Session) error {
	n := m.cluster.sized(batchKeys)
	return atOnce(heavyClients, func(i int) error {
		s, err := supervisor.OpenSession(ctx, client.SessionOptions{})
		if err != nil {
			return err
		}
		lock, err := s.AcquireAll(ctx, manyKeys("batch-", i*n/2, n), client.LockOptions{})
		if err != nil {
			return err
		}
		return lock.Release(ctx)
	})
}

func (c *cluster) lockMany(ctx context.Context, s *client.Session, prefix string, perSecond int) (err error) {
	for from, n := 0, c.sized(batchKeys); from < c.sized(perSecond) && err == nil; from += n {
		_, err = s.AcquireAll(ctx, manyKeys(prefix, from, n), client.LockOptions{})
	}
	return err
}

func listManyLocks(ctx context.Context, m *member, _ *client.Client, s *client.Session) error {
	if err := m.cluster.lockMany(ctx, s, "listed-", listedLocks); err != nil {
		return err
	}
	return atOnce(heavyClients, func(int) error { return discard(ctx, m.socket(), http.MethodGet, "meta/lock?scope=cluster", "") })
}

// hoardLocks leaves many locks with a heuristic transaction, which keeps them
// through all faults. If there is such a hoard, it frees that.
func hoardLocks(ctx context.Context, m *member, supervisor *client.Client, s *client.Session) error {
	if err := supervisor.Tx(hoardTx).Forget(ctx); !errors.Is(err, client.NotFound) {
		return err
	}
	tx, err := s.Begin(ctx, client.TxOptions{ID: hoardTx})
	if err == nil {
		err = m.cluster.lockMany(ctx, s, "hoarded-", hoardedLocks)
	}
	if err != nil {
		return err
	}
	return tx.Heuristic(ctx)
}

// growMap writes the next half of the large map.
func growMap(ctx context.Context, m *member, supervisor *client.Client, _ *client.Session) error {
	c := m.cluster
	entries := c.sized(bulkEntries)
	return atOnce(heavyClients, func(int) (err error) {
		for n := 0; n <= entries/2/heavyClients && err == nil; n++ {
			i := int(c.bulkWrites.Add(1))
			_, err = supervisor.Map(mapName).Put(ctx, bulkKey(i%entries), strings.Repeat(fmt.Sprintf("%10d", i), bulkBytes/10))
		}
		return err
	})
}
