package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

var errCopiesDiffer = errors.New("the copies differ")

// A listedRow has the fields of the meta tables that the release shows too, and that no clock changes.
type listedRow struct {
	Key, ID, Session, Name, Member, Mode, State, Tx string
	Token, Locks                                    uint64
	Waiting                                         bool
}

// A stateCopy is one member's state, as sorted lines.
type stateCopy struct {
	member string
	lines  []string
}

func (s stateCopy) digest() string {
	sum := sha256.Sum256([]byte(strings.Join(s.lines, "\n")))
	return fmt.Sprintf("%x", sum[:8])
}

// only describes what s has and other lacks.
func (s stateCopy) only(other stateCopy) string {
	const few = 5
	lines := slices.DeleteFunc(slices.Clone(s.lines), func(line string) bool {
		_, found := slices.BinarySearch(other.lines, line)
		return found
	})
	return fmt.Sprintf("%s has the digest %s, and %d lines of its own: %q", s.member, s.digest(), len(lines), lines[:min(few, len(lines))])
}

func checkSame(a, b stateCopy) error {
	if a.digest() != b.digest() {
		return fmt.Errorf("%w:\n%s\n%s", errCopiesDiffer, a.only(b), b.only(a))
	}
	return nil
}

// readCopy takes the keys of the map, which the release does not list.
func (m *member) readCopy(ctx context.Context, keys []string) (stateCopy, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	s := stateCopy{member: m.name}
	for _, table := range []string{"lock", "connection", "transaction"} {
		var rows []listedRow
		if err := m.call(ctx, http.MethodGet, "meta/"+table+"?scope=cluster", &rows); err != nil {
			return s, err
		}
		for _, row := range rows {
			s.lines = append(s.lines, fmt.Sprint(table, row))
		}
	}
	supervisor, err := client.Dial(ctx, m.socket())
	if err != nil {
		return s, err
	}
	defer supervisor.Close()
	for _, key := range keys {
		entry, err := supervisor.Map(mapName).Get(ctx, key)
		if errors.Is(err, client.NotFound) {
			continue
		} else if err != nil {
			return s, err
		}
		s.lines = append(s.lines, fmt.Sprintf("entry %s, version %d, %s", key, entry.Version, abridge(entry.Value)))
	}
	slices.Sort(s.lines)
	return s, nil
}

func abridge(value json.RawMessage) string {
	if len(value) > 100 {
		return fmt.Sprintf("%d bytes with the digest %x", len(value), sha256.Sum256(value))
	}
	return string(value)
}

// checkCopies holds the work up until all copies are the same. Reading the large
// map is slow, so it looks at only one of each stride entries.
func (c *cluster) checkCopies(ctx context.Context, admin *administrator, stride int) error {
	admin.atWork.Lock()
	defer admin.atWork.Unlock()
	if err := c.dir.quieten(); err != nil {
		return err
	}
	keys := slices.Concat(numbered(seatKey, seats), numbered(counterKey, counters), []string{patchedKey})
	for i := c.score.of(checks)[comparisons] % stride; i < c.sized(bulkEntries); i += stride {
		keys = append(keys, bulkKey(i))
	}
	wait.Sleep(ctx, 3*meanPause) // most jobs end meanwhile, which saves reading twice
	// The first reading may meet the last jobs, and on a busy machine take all of a wait.
	err := c.compareCopies(ctx, keys)
	if err != nil {
		err = await(ctx, "the copies to be the same", func() error { return c.compareCopies(ctx, keys) })
	}
	c.score.add(checks, comparisons, 1)
	return errors.Join(err, os.Remove(c.dir.path(quietFile)))
}

func (c *cluster) compareCopies(ctx context.Context, keys []string) error {
	first, err := c.members[0].readCopy(ctx, keys)
	for _, m := range c.members[1:] {
		if err != nil {
			break
		}
		var other stateCopy
		if other, err = m.readCopy(ctx, keys); err == nil {
			err = checkSame(first, other)
		}
	}
	return err
}
