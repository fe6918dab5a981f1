package standby

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

const (
	kind   = "fwdsupervisor standby"
	format = 1
	// recordSize is fixed, so that a record is replaced by one write in place.
	recordSize = 1024
)

// A record is all that the file holds: one line of JSON, padded with spaces.
type record struct {
	Kind     string `json:"kind"`
	Format   int    `json:"format"`
	Member   string `json:"member"`
	Run      string `json:"run"`
	Inode    uint64 `json:"inode"`
	LeaseMS  int64  `json:"lease_ms"`
	Beat     uint64 `json:"beat"`
	Released bool   `json:"released"`
}

func (r record) encode() []byte {
	encoded, _ := json.Marshal(r) // plain fields, and a name of at most 128 bytes
	return append(append(encoded, bytes.Repeat([]byte(" "), recordSize-1-len(encoded))...), '\n')
}

// parseRecord gives the zero record for a file that is blank or was torn by a
// crash. It refuses one that is not ours, which a beat would destroy.
func parseRecord(data []byte) (r record, err error) {
	switch err := json.Unmarshal(data, &r); {
	case len(data) > recordSize:
	case len(bytes.Trim(data, "\x00 \r\n")) == 0, err != nil && bytes.Contains(data, []byte(kind)):
		return record{}, nil
	case err == nil && r.Kind == kind && r.Format == format:
		return r, nil
	case err == nil && r.Kind == kind:
		return record{}, fmt.Errorf("it has format %d, and this program knows format %d; run the version that wrote it, or empty it while no server runs", r.Format, format)
	}
	return record{}, errors.New("it holds something else, and was left as it is; name a new or empty file")
}

func (r record) name() string {
	if r.Member == "" || r.Released {
		return "another server"
	}
	return strconv.Quote(r.Member)
}
