package console

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// MapEntry is one of map/list, or the reply to map/get with its key.
type MapEntry struct {
	Key     string          `json:"key"`
	Value   json.RawMessage `json:"value"`
	Version uint64          `json:"version"`
	TTL     *wire.Duration  `json:"ttl,omitempty"`
}

// MapList is all pages of map/list.
type MapList struct {
	Entries []MapEntry `json:"entries"`
}

// PrintMap shows one entry a line, with the start of its value.
func PrintMap(out io.Writer, list MapList) {
	if len(list.Entries) == 0 {
		fmt.Fprintln(out, "no entries")
		return
	}
	t := newTable(out)
	t.row("KEY", "VERSION", "TTL", "VALUE")
	for _, e := range list.Entries {
		ttl, value := "-", fmt.Sprintf("%.80s", []byte(e.Value))
		if e.TTL != nil {
			ttl = age(*e.TTL).String()
		}
		if len(value) < len(e.Value) {
			value += "…"
		}
		t.row(e.Key, e.Version, ttl, value)
	}
	t.print()
}
