package raftlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	bolt "go.etcd.io/bbolt"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/boltfile"
)

// Format 1 has the same journal, raft's own snapshot store, and all else in bbolt.
const (
	boltName    = "raft.db"
	keysBucket  = "conf"
	logsBucket  = "logs"
	identityKey = "fwdsupervisor.identity"
	roundKey    = "fwdsupervisor.journal-round"
)

type identityRecord struct {
	Format int `json:"format"`
	roster.Identity
}

// A boltFile is raft.db. In format 2 it holds only the format's number, so that
// a program that knows format 1 refuses the folder.
type boltFile struct {
	path     string
	file     *os.File // nil if there is none
	keys     map[string][]byte
	identity identityRecord
}

// convert returns the manifest of a folder, given what it has of one. If the folder
// is empty or has format 1, it makes one. Replacing raft.db is the last step, and
// until then all that format 1 needs is untouched.
func convert(folder string, m *manifest) (*manifest, error) {
	b := &boltFile{path: filepath.Join(folder, boltName), keys: map[string][]byte{}}
	err := b.open()
	if b.file != nil {
		defer b.file.Close()
	}
	switch format := b.identity.Format; {
	case err != nil && !isDamage(err):
		return nil, err
	case m != nil && err == nil && format == diskFormat:
		return m, nil
	case m != nil && m.Serial > 0 && err == nil && format == 1:
		// An earlier release may have gone on from it.
		return nil, damaged(b.path, "it has format 1, and the files beside it format %d", diskFormat)
	case m != nil && m.Serial > 0:
		_ = replaceFile(b.path, writeFormat) // The member can do without it.
		return m, nil
	case err != nil:
		return nil, err
	case format == diskFormat:
		return nil, &damageError{filepath.Join(folder, manifestName), fs.ErrNotExist}
	case format > diskFormat:
		return nil, fmt.Errorf("%s: %w", b.path, unknownFormat(format))
	}
	if m, err = b.convert(folder); err != nil {
		return nil, err
	}
	encoded, err := m.encode()
	if err == nil {
		err = replaceContent(filepath.Join(folder, manifestName), encoded, 2*slotSize)
	}
	if err == nil {
		err = replaceFile(b.path, writeFormat)
	}
	return m, err
}

func writeFormat(path string) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bolt.Tx) error {
		keys, err := tx.CreateBucket([]byte(keysBucket))
		if err != nil {
			return err
		}
		return keys.Put([]byte(identityKey), fmt.Appendf(nil, `{"format":%d}`, diskFormat))
	}), db.Close())
}

func (b *boltFile) open() (err error) {
	if b.file, err = lockFile(b.path, 0); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	err = b.walk(keysBucket, func(key, value []byte) error {
		b.keys[string(key)] = bytes.Clone(value)
		return nil
	})
	if err != nil || len(b.keys) == 0 {
		return err
	}
	if json.Unmarshal(b.keys[identityKey], &b.identity) != nil || b.identity.Format < 1 || b.identity.Format == 1 && b.identity.ID == "" {
		return damaged(b.path, "it has no identity")
	}
	return nil
}

func (b *boltFile) walk(bucket string, visit func(key, value []byte) error) error {
	if b.file == nil {
		return nil
	}
	if info, err := b.file.Stat(); err != nil || info.Size() == 0 {
		return err // A first start was cut short, or the other files will tell.
	}
	err := boltfile.Walk(b.file, func(in, key, value []byte) error {
		switch string(in) {
		case bucket:
			return visit(key, value)
		case keysBucket, logsBucket:
			return nil
		}
		return damaged(b.path, "it has an unknown bucket")
	})
	if errors.Is(err, boltfile.ErrDamaged) {
		return &damageError{b.path, err}
	}
	return err
}

// convert checks what can be checked: raft.db has no checksums of its values.
func (b *boltFile) convert(folder string) (m *manifest, err error) {
	m = &manifest{Format: diskFormat, Identity: b.identity.Identity, Round: toUint64(b.keys[roundKey]), Stable: map[string][]byte{}}
	for key, value := range b.keys {
		switch key {
		case identityKey, roundKey:
		case termKey, voteTermKey, voteKey:
			m.Stable[key] = value
		default:
			return nil, damaged(b.path, "it has an unknown key")
		}
	}
	if m.Snapshot, err = newestSnapshot(filepath.Join(folder, snapshotsName)); err != nil {
		return nil, err
	}
	if m.Snapshot != nil && m.Identity.ID == "" {
		return nil, &damageError{b.path, fs.ErrNotExist}
	}
	journalPath := filepath.Join(folder, journalName)
	if m.Round == 0 {
		// Records without their round mean that raft.db was lost.
		if old, err := os.ReadFile(journalPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if len(bytes.Trim(old, "\x00")) > 0 {
			return nil, &damageError{b.path, fs.ErrNotExist}
		}
		m.Round = newRound()
		if err := replaceContent(journalPath, nil, journalSize); err != nil {
			return nil, err
		}
	}
	recent, _, err := readJournal(journalPath, m.Round)
	if err != nil {
		return nil, err
	}
	segmentFolder := filepath.Join(folder, segmentsName)
	if m.Segments, err = b.convertEntries(segmentFolder, m, recent); err != nil {
		sweep(segmentFolder, func(string) bool { return false })
	}
	return m, err
}

// convertEntries copies the entries that come before the journal's.
func (b *boltFile) convertEntries(folder string, m *manifest, recent []*raft.Log) ([]segmentInfo, error) {
	sweep(folder, func(string) bool { return false })
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	var (
		list    segments
		pending []*raft.Log
		size    int
		covered uint64 // by the snapshot and the entries after it
		end     = uint64(math.MaxUint64)
	)
	defer func() { _ = list.close() }()
	if m.Snapshot != nil {
		covered = m.Snapshot.Index
	}
	if len(recent) > 0 {
		end = recent[0].Index
	}
	check := func(e *raft.Log) error {
		if e.Index > covered+1 {
			return damaged(b.path, "neither it nor %s has entry %d", snapshotsName, covered+1)
		}
		if e.Term > toUint64(m.Stable[termKey]) {
			return damaged(b.path, "entry %d is of a later term than the member", e.Index)
		}
		covered = max(covered, e.Index)
		return nil
	}
	flush := func() error {
		longer, err := list.extend(folder, pending)
		if pending, size = nil, 0; err == nil {
			list = longer
		}
		return err
	}
	err := b.walk(logsBucket, func(key, value []byte) error {
		e := new(raft.Log)
		if codec.NewDecoderBytes(bytes.Clone(value), &msgpack).Decode(e) != nil || e.Index == 0 || e.Index != toUint64(key) || !wellFormed(e) {
			return damaged(b.path, "entry %d cannot be read", toUint64(key))
		}
		if e.Index >= end {
			return nil
		}
		if n := len(pending); n > 0 && (size >= segmentSize || e.Index != pending[n-1].Index+1) {
			if err := flush(); err != nil {
				return err
			}
		}
		pending, size = append(pending, e), size+len(value)
		return check(e)
	})
	for _, e := range recent {
		err = cmp.Or(err, check(e))
	}
	if err == nil {
		err = flush()
	}
	return list.infos(), err
}

// wellFormed finds the entries at which raft would panic.
func wellFormed(e *raft.Log) bool {
	if e.Type == raft.LogConfiguration {
		var c raft.Configuration
		return codec.NewDecoderBytes(e.Data, &msgpack).Decode(&c) == nil && plausible(c)
	}
	return e.Type == raft.LogCommand || e.Type == raft.LogNoop || e.Type == raft.LogBarrier
}

// plausible relies on a server's address being its id.
func plausible(c raft.Configuration) bool {
	return slices.ContainsFunc(c.Servers, func(s raft.Server) bool { return s.Suffrage == raft.Voter }) &&
		!slices.ContainsFunc(c.Servers, func(s raft.Server) bool { return s.ID == "" || string(s.ID) != string(s.Address) })
}

// newestSnapshot goes by the names in raft's own store, which would itself pass
// over a snapshot that is damaged.
func newestSnapshot(folder string) (*snapshotInfo, error) {
	found, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var newest raft.SnapshotMeta
	for _, f := range found { // sorted by name
		var term, index uint64
		if _, err := fmt.Sscanf(f.Name(), "%d-%d-", &term, &index); err == nil && !strings.HasSuffix(f.Name(), ".tmp") &&
			cmp.Or(cmp.Compare(term, newest.Term), cmp.Compare(index, newest.Index)) >= 0 {
			newest = raft.SnapshotMeta{ID: f.Name(), Term: term, Index: index}
		}
	}
	if newest.ID == "" {
		return nil, nil
	}
	path := filepath.Join(folder, newest.ID, "meta.json")
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	var meta struct {
		raft.SnapshotMeta
		CRC []byte
	}
	if json.Unmarshal(content, &meta) != nil || meta.Version != 1 || !plausible(meta.Configuration) || meta.ConfigurationIndex > meta.Index ||
		meta.ID != newest.ID || meta.Term != newest.Term || meta.Index != newest.Index {
		return nil, damaged(path, "it does not describe its snapshot")
	}
	info := &snapshotInfo{SnapshotMeta: meta.SnapshotMeta}
	file, err := os.Open(info.path(folder))
	if err != nil {
		return nil, unreadable(info.path(folder), err)
	}
	defer file.Close()
	oldSum, sum := crc64.New(crc64.MakeTable(crc64.ECMA)), crc32.New(castagnoli)
	size, err := io.Copy(io.MultiWriter(oldSum, sum), file)
	if err == nil && (size != meta.Size || !bytes.Equal(oldSum.Sum(nil), meta.CRC)) {
		return nil, damaged(file.Name(), "it does not have the checksum in %s", path)
	}
	info.Sum = sum.Sum32()
	return info, unreadable(file.Name(), err)
}
