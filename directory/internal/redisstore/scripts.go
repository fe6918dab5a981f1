package redisstore

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
)

var (
	//go:embed common.lua
	commonLua string
	//go:embed read.lua
	readLua string
	//go:embed commit.lua
	commitLua string
	//go:embed lock.lua
	lockLua string

	readScript   = redis.NewScript(commonLua + readLua)
	commitScript = redis.NewScript(commonLua + commitLua)
	lockScript   = redis.NewScript(commonLua + lockLua)
	yieldScript  = redis.NewScript(`return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('UNLINK', KEYS[1]) or 0`)
)

const entriesPerRead = 200

// An entry is one write in the stream. Its JSON is a stored format.
type entry struct {
	store.Change
	Write    string      `json:"write"`
	Previous string      `json:"previous"`
	Steps    []tree.Step `json:"steps,omitempty"` // none for an import
	cursor   string
}

// A position is a point in the directory's history. Each write has a random id
// and is made only on top of the one that it was planned on, so an id stands
// for all that came before it, as a version cannot after a roll-back.
type position struct {
	version uint64
	write   string
	cursor  string // in the stream; empty if unknown
	// numbering names the import that gave the records their ids. The same XML
	// read again gets other ids, so a tree from a file has none.
	numbering string
}

func (p position) after(e entry) position { return position{e.Version, e.Write, e.cursor, p.numbering} }

// A head is Redis's position, with a write of "" if it is empty.
type head struct {
	position
	records  int
	ancestor string // the write that made the asker's version
	entries  []entry
	replica  bool
}

func (s *Store) readHead(ctx context.Context, from position) (h head, err error) {
	reply, replica, err := s.runRead(ctx, from.version, from.cursor, entriesPerRead)
	if err != nil {
		return h, s.failed(err)
	}
	h.write, h.ancestor, h.cursor, h.numbering = reply[1], reply[3], reply[4], reply[5]
	h.replica = replica
	h.records, _ = strconv.Atoi(reply[2])
	h.version, err = strconv.ParseUint(reply[0], 10, 64)
	for rest := reply[6:]; len(rest) > 0 && err == nil; rest = rest[2:] {
		e := entry{cursor: rest[0]}
		err = json.Unmarshal([]byte(rest[1]), &e)
		h.entries = append(h.entries, e)
	}
	if err != nil {
		return h, s.failed(fmt.Errorf("its directory is damaged: %w", err))
	}
	return h, nil
}

var errOvertaken = errors.New("other writers kept coming first")

// verdict reads the reply of a script that writes.
func verdict(reply []string) (detail string, err error) {
	switch detail = reply[1]; reply[0] {
	case "ok":
		return detail, nil
	case "lost":
		return "", store.Lost(tree.Path(detail))
	case "full":
		return "", store.ErrTooManyLocks
	case "locked":
		var l store.Lock
		if err := json.Unmarshal([]byte(detail), &l); err != nil {
			return "", err
		}
		return "", l.Refusal()
	}
	return "", errOvertaken
}

// encode is for our own types, which always have a JSON form.
func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}
