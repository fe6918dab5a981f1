package locallog

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// The layout that docs/locks.md describes: a preamble, a header, records, zeros.
const (
	fileFormat = 2
	headerAt   = 32 << 10
	recordsAt  = 36 << 10
)

var (
	// No text has these bytes, so no key or value of format 1 can pass for a header.
	magic      = [8]byte{0xff, 0xfe, 'f', 'w', 'd', 's', 'u', 'p'}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errNoHeader = errors.New("its header is missing")
	errNewer    = errors.New("was written by a newer fwdsupervisor")
)

func newer(format int) error {
	return fmt.Errorf("%w: it has format %d, and this one reads up to format %d", errNewer, format, fileFormat)
}

// writePreamble makes a bbolt file that states only the format. Versions that
// kept their data in bbolt read that far, and refuse the file as a newer one's.
func writePreamble(path string) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: 4096, NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket([]byte("meta"))
		if err != nil {
			return err
		}
		return meta.Put([]byte("format"), []byte(strconv.Itoa(fileFormat)))
	}), db.Close())
}

// A header says which records count. It lies within one sector, so a crash does
// not tear it, and it is written only once those records are on disk. So whatever
// follows End was never acknowledged, and any fault before End is damage.
type header struct {
	Magic      [8]byte
	Format     uint32
	Sum        uint32 // the last record's
	Start, End int64
	Counters   counters
}

// counters only rise.
type counters struct {
	Token        uint64 // the highest reserved
	VersionFloor uint64 // the highest deleted
}

func (c counters) raised(to counters) counters {
	return counters{max(c.Token, to.Token), max(c.VersionFloor, to.VersionFloor)}
}

// emptyAt is h without records, and with the next one at offset.
func (h header) emptyAt(offset int64) header {
	return header{magic, fileFormat, 0, offset, offset, h.Counters}
}

func (h header) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, h) // its size is fixed
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func readHeader(file io.ReaderAt) (h header, err error) {
	data := h.encode()
	if _, err := file.ReadAt(data, headerAt); errors.Is(err, io.EOF) {
		return h, errNoHeader
	} else if err != nil {
		return h, err
	}
	_, _ = binary.Decode(data, binary.BigEndian, &h)
	switch {
	case h.Magic != magic:
		return header{}, errNoHeader
	case !slices.Equal(data, h.encode()):
		return h, errors.New("its header fails its checksum")
	case h.Format > fileFormat:
		return h, newer(int(h.Format))
	}
	return h, nil
}

const (
	kindEntry = 'm'
	kindTx    = 't'
	// kindExpiring is only ever in the file: an entry whose JSON follows its expiry.
	kindExpiring = 'e'
	expirySize   = 3 * 8
)

// A key names a map's entry or a transaction.
type key struct {
	kind          byte
	mapName, name string
}

// A value is JSON. The zero value says that the key was deleted.
type value struct {
	json    string
	version uint64
	expiry  *machine.Expiry
}

type record struct {
	key
	value
}

// A record begins with its kind, its version and the lengths of its three strings.
const recordHead = 1 + 8 + 4 + 4 + 8

func (k key) deletionSize() int64 {
	return int64(recordHead + len(k.mapName) + len(k.name) + crc32.Size)
}

func (r record) valueSize() int {
	if r.expiry != nil {
		return expirySize + len(r.json)
	}
	return len(r.json)
}

func (r record) size() int64    { return r.deletionSize() + int64(r.valueSize()) }
func (r record) deletion() bool { return r.json == "" }

// appendTo continues the checksum of the record before, so that none can be
// moved, repeated or left out.
func (r record) appendTo(data []byte, before uint32) (_ []byte, sum uint32) {
	from := len(data)
	data = binary.BigEndian.AppendUint64(append(data, r.kind), r.version)
	data = binary.BigEndian.AppendUint32(data, uint32(len(r.mapName)))
	data = binary.BigEndian.AppendUint32(data, uint32(len(r.name)))
	data = binary.BigEndian.AppendUint64(data, uint64(r.valueSize()))
	data = append(append(data, r.mapName...), r.name...)
	if r.expiry != nil {
		data[from] = kindExpiring
		data, _ = binary.Append(data, binary.BigEndian, r.expiry) // its size is fixed
	}
	data = append(data, r.json...)
	sum = crc32.Update(before, castagnoli, data[from:])
	return binary.BigEndian.AppendUint32(data, sum), sum
}

func readRecords(file io.ReaderAt, h header, each func(record)) error {
	in := bufio.NewReaderSize(io.NewSectionReader(file, h.Start, h.End-h.Start), 64<<10)
	var head [recordHead]byte
	var body []byte
	var sum uint32
	for at := h.Start; at < h.End; at += int64(len(head) + len(body)) {
		if _, err := io.ReadFull(in, head[:]); err != nil {
			return err
		}
		left, size := uint64(h.End-at), binary.BigEndian.Uint64(head[17:])
		nameAt := uint64(binary.BigEndian.Uint32(head[9:]))
		jsonAt := nameAt + uint64(binary.BigEndian.Uint32(head[13:]))
		sumAt := jsonAt + size
		if size > left || recordHead+sumAt+crc32.Size > left {
			return fmt.Errorf("the record at byte %d has a wrong length", at)
		}
		body = slices.Grow(body[:0], int(sumAt+crc32.Size))[:sumAt+crc32.Size]
		if _, err := io.ReadFull(in, body); err != nil {
			return err
		}
		sum = crc32.Update(crc32.Update(sum, castagnoli, head[:]), castagnoli, body[:sumAt])
		if sum != binary.BigEndian.Uint32(body[sumAt:]) {
			return fmt.Errorf("the record at byte %d fails its checksum", at)
		}
		r := record{key{head[0], string(body[:nameAt]), string(body[nameAt:jsonAt])}, value{version: binary.BigEndian.Uint64(head[1:])}}
		if r.kind == kindExpiring {
			r.kind, r.expiry = kindEntry, new(machine.Expiry)
			if _, err := binary.Decode(body[jsonAt:sumAt], binary.BigEndian, r.expiry); err != nil {
				return fmt.Errorf("the record at byte %d has no room for its expiry", at)
			}
			jsonAt += expirySize
		}
		r.json = string(body[jsonAt:sumAt])
		each(r)
	}
	if sum != h.Sum {
		return errors.New("its records are not those that its header names")
	}
	return nil
}

// An update is what one write stores.
type update struct {
	records  []record
	counters counters
}

func (u *update) add(change *machine.Change) {
	var r record
	switch e := change.Entry; {
	case change.Restored != nil:
		u.addAll(change.Restored)
		return
	case e != nil && change.Delete:
		r.key = key{kindEntry, e.Map, e.Key}
		u.counters.VersionFloor = max(u.counters.VersionFloor, e.Version)
	case e != nil:
		r = record{key{kindEntry, e.Map, e.Key}, value{e.Value, e.Version, e.Expiry}}
	case change.Delete:
		r.key = key{kind: kindTx, name: change.Tx.ID}
	default:
		text, _ := json.Marshal(change.Tx) // strings, numbers and valid modes
		r = record{key{kind: kindTx, name: change.Tx.ID}, value{json: string(text)}}
	}
	u.records = append(u.records, r)
}

func (u *update) addAll(stored *machine.Stored) {
	u.counters = u.counters.raised(counters{stored.Token, stored.VersionFloor})
	for i := range stored.Entries {
		u.add(&machine.Change{Entry: &stored.Entries[i]})
	}
	for i := range stored.Txs {
		u.add(&machine.Change{Tx: &stored.Txs[i]})
	}
}

// contents is the sum of a file's records. It shares its strings with the machine.
type contents struct {
	values    map[key]value
	size      int64 // of one record for each value
	deletions int64 // the size of the records that would delete them all
}

func (c *contents) apply(r record) {
	if old, found := c.values[r.key]; found {
		c.size -= record{r.key, old}.size()
		c.deletions -= r.deletionSize()
	}
	if r.deletion() {
		delete(c.values, r.key)
		return
	}
	if c.values == nil {
		c.values = map[key]value{}
	}
	c.values[r.key] = r.value
	c.size += r.size()
	c.deletions += r.deletionSize()
}

func (c *contents) stored(counted counters) (machine.Stored, error) {
	stored := machine.Stored{Token: counted.Token, VersionFloor: counted.VersionFloor}
	for k, v := range c.values {
		if k.kind == kindEntry {
			stored.Entries = append(stored.Entries, machine.Entry{Map: k.mapName, Key: k.name, Value: v.json, Version: v.version, Expiry: v.expiry})
			continue
		}
		var tx machine.TxRecord
		if err := json.Unmarshal([]byte(v.json), &tx); err != nil {
			return stored, err
		}
		stored.Txs = append(stored.Txs, tx)
	}
	slices.SortFunc(stored.Txs, func(a, b machine.TxRecord) int { return strings.Compare(a.ID, b.ID) })
	return stored, nil
}
