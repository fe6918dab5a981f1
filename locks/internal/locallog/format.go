package locallog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	bolt "go.etcd.io/bbolt"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// fileFormat is the version of the layout that docs/locks.md describes.
const fileFormat = 1

var (
	metaBucket = []byte("meta")
	txBucket   = []byte("transactions")
	mapBucket  = []byte("maps")

	formatKey = []byte("format")
	tokenKey  = []byte("token")
	floorKey  = []byte("version-floor")

	errNewer = errors.New("was written by a newer fwdsupervisor")
)

// storedEntry keeps the value as a string, so that it comes back byte for byte.
type storedEntry struct {
	Map     string `json:"map"`
	Key     string `json:"key"`
	Value   string `json:"value"`
	Version uint64 `json:"version"`
}

func format(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, txBucket, mapBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	return errors.Join(meta.Put(formatKey, []byte(strconv.Itoa(fileFormat))), put(meta, tokenKey, 0), put(meta, floorKey, 0))
}

// checksum is there because bbolt checks only its own two header pages.
func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}

func put(bucket *bolt.Bucket, key []byte, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, binary.BigEndian.AppendUint32(body, checksum(key, body)))
}

func unseal(key, sealed []byte, into any) error {
	end := len(sealed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != checksum(key, sealed[:end]) {
		return fmt.Errorf("record %.80q is missing or fails its checksum", key)
	}
	return json.Unmarshal(sealed[:end], into)
}

// raise stores a counter, unless it is already higher.
func raise(tx *bolt.Tx, key []byte, to uint64) error {
	meta := tx.Bucket(metaBucket)
	var old uint64
	if err := unseal(key, meta.Get(key), &old); err != nil {
		return err
	}
	return put(meta, key, max(old, to))
}

func reserve(token uint64) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error { return raise(tx, tokenKey, token) }
}

func record(change *machine.Change) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error {
		switch e := change.Entry; {
		case e == nil && change.Delete:
			return tx.Bucket(txBucket).Delete([]byte(change.Tx.ID))
		case e == nil:
			return put(tx.Bucket(txBucket), []byte(change.Tx.ID), change.Tx)
		case change.Delete:
			return errors.Join(tx.Bucket(mapBucket).Delete(entryKey(e)), raise(tx, floorKey, e.Version))
		default:
			return put(tx.Bucket(mapBucket), entryKey(e), storedEntry(*e))
		}
	}
}

func entryKey(e *machine.Entry) []byte { return fmt.Appendf(nil, "%d:%s%s", len(e.Map), e.Map, e.Key) }

func readAll(tx *bolt.Tx, into *machine.Stored) error {
	meta, txs, entries := tx.Bucket(metaBucket), tx.Bucket(txBucket), tx.Bucket(mapBucket)
	if meta == nil {
		return errors.New("it states no format")
	}
	found, _ := strconv.Atoi(string(meta.Get(formatKey)))
	if found > fileFormat {
		return fmt.Errorf("%w: it has format %d, and this one reads format %d", errNewer, found, fileFormat)
	}
	if found != fileFormat || txs == nil || entries == nil {
		return errors.New("its format or a bucket is missing")
	}
	return errors.Join(
		unseal(tokenKey, meta.Get(tokenKey), &into.Token),
		unseal(floorKey, meta.Get(floorKey), &into.VersionFloor),
		readEach(txs, func(t machine.TxRecord) { into.Txs = append(into.Txs, t) }),
		readEach(entries, func(e storedEntry) { into.Entries = append(into.Entries, machine.Entry(e)) }),
	)
}

func readEach[T any](bucket *bolt.Bucket, add func(T)) error {
	return bucket.ForEach(func(key, sealed []byte) error {
		var item T
		err := unseal(key, sealed, &item)
		add(item)
		return err
	})
}
