package store

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	// A page of a map ends at this many entries, or once it has this many bytes.
	longestPage = 10_000
	pageSize    = 1 << 20
)

type mapRef struct {
	Map string `json:"map"`
}

type sizeReply struct {
	Size int `json:"size"`
}

func (s *Store) mapSize(from caller, r *mapRef) error {
	if err := cmp.Or(required("map", r.Map), s.mapsKnown()); err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) { return sizeReply{s.machine.MapSize(r.Map)}, nil })
	return nil
}

type mapListRequest struct {
	mapRef
	Prefix string `json:"prefix"`
	Limit  int    `json:"limit"`
	Cursor string `json:"cursor"`
}

type listedEntry struct {
	Key string `json:"key"`
	entryReply
}

type mapPage struct {
	Entries []listedEntry `json:"entries"`
	Next    string        `json:"next,omitempty"`
}

// cursorAfter needs nothing kept: the maps are in order, so a key is enough to go on from.
func (r *mapListRequest) cursorAfter(key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(r.listing() + key))
}

func (r *mapListRequest) listing() string { return r.Map + "\xff" + r.Prefix + "\xff" } // no text has that byte

func (r *mapListRequest) after() (key string, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(r.Cursor)
	key, ours := strings.CutPrefix(string(decoded), r.listing())
	switch {
	case r.Limit < 0:
		return "", wire.Errorf(wire.Invalid, `field "limit" cannot be negative`)
	case r.Cursor != "" && (err != nil || !ours):
		return "", wire.Errorf(wire.Invalid, `field "cursor" is not the "next" of a page of this listing`)
	}
	return key, nil
}

func (s *Store) listEntries(from caller, r *mapListRequest) error {
	after, err := r.after()
	if err := cmp.Or(required("map", r.Map), optional("prefix", r.Prefix), err, s.mapsKnown()); err != nil {
		return err
	}
	limit := min(cmp.Or(r.Limit, defaultListLimit), longestPage)
	s.read(from.reply, func() (any, error) {
		page, size := mapPage{Entries: []listedEntry{}}, 0
		for e := range s.machine.Entries(r.Map, r.Prefix, after) {
			if n := len(page.Entries); n == limit || size >= pageSize {
				page.Next = r.cursorAfter(page.Entries[n-1].Key)
				break
			}
			page.Entries = append(page.Entries, listedEntry{e.Key, s.describeEntry(entryRef{e.Map, e.Key}, e.Value, e.Version)})
			size += len(e.Key) + len(e.Value)
		}
		return page, nil
	})
	return nil
}
