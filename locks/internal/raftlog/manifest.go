package raftlog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

const (
	slotSize = 256 << 10
	// A frame is a checksum of the rest, its body's length and its body.
	frameHeader = 8
)

// A manifest is all that a member has stored but for the bytes of its entries
// and its snapshot, for which it has checksums. So no file can be lost or
// replaced alone.
type manifest struct {
	Format int `json:"format"`
	// Serial counts the saves. It is 0 until the folder has first been opened.
	Serial   uint64            `json:"serial"`
	Identity roster.Identity   `json:"identity"`
	Stable   map[string][]byte `json:"stable"` // raft's term and vote
	Round    uint64            `json:"round"`  // the journal's
	Segments []segmentInfo     `json:"segments"`
	Snapshot *snapshotInfo     `json:"snapshot"`
}

// A witness says how far the manifest and the journal had been flushed. It tells
// a write that a crash cut short, of which nobody had heard, from one that was
// damaged later, and it gives away an older copy of either file. It may lag.
type witness struct {
	Serial, Round, Records uint64
}

// A manifestStore writes its two slots in turn and in place, so that a vote
// needs no room. It is raft's StableStore.
type manifestStore struct {
	file, witnessFile *os.File
	current           atomic.Pointer[manifest] // never edited

	mu        sync.Mutex
	witness   witness
	uncertain bool // the last save failed, and may yet be on the disk
}

func frame(seed uint32, body []byte) []byte {
	framed := make([]byte, frameHeader+len(body))
	binary.BigEndian.PutUint32(framed[4:], uint32(len(body)))
	copy(framed[frameHeader:], body)
	binary.BigEndian.PutUint32(framed, crc32.Update(seed, castagnoli, framed[4:]))
	return framed
}

// unframe reads the frame with which data begins.
func unframe(seed uint32, data []byte) (body []byte, ok bool) {
	if len(data) < frameHeader {
		return nil, false
	}
	end := frameHeader + int64(binary.BigEndian.Uint32(data[4:]))
	if end > int64(len(data)) || frameSum(data) != crc32.Update(seed, castagnoli, data[4:end]) {
		return nil, false
	}
	return data[frameHeader:end], true
}

func frameSum(framed []byte) uint32 { return binary.BigEndian.Uint32(framed) }

func (m *manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	if frameHeader+len(body) > slotSize {
		err = fmt.Errorf("%s has no room for %d bytes", manifestName, len(body))
	}
	return frame(0, body), err
}

func (w witness) encode() []byte {
	body, _ := binary.Append(nil, binary.BigEndian, w) // plain fields
	return frame(0, body)
}

func unknownFormat(format int) error {
	return fmt.Errorf("its cluster state has format %d, and this program knows format %d", format, diskFormat)
}

// readManifest returns the newer of the slots that are whole, or nil if there is no file.
func readManifest(path string) (newest *manifest, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, unreadable(path, err)
	}
	if len(content) != 2*slotSize {
		return nil, damaged(path, "it has %d bytes, not %d", len(content), 2*slotSize)
	}
	for slot := range uint64(2) {
		body, ok := unframe(0, content[slot*slotSize:][:slotSize])
		if !ok {
			continue
		}
		m := new(manifest)
		if err := json.Unmarshal(body, m); m.Format != diskFormat {
			return nil, unknownFormat(m.Format)
		} else if err != nil {
			return nil, &damageError{path, err}
		}
		if m.Serial%2 == slot && (newest == nil || m.Serial > newest.Serial) {
			newest = m
		}
	}
	if newest == nil {
		return nil, damaged(path, "it fails its checksum")
	}
	return newest, nil
}

// readWitness also holds m, which may be nil, against it.
func readWitness(folder string, m *manifest) (w witness, err error) {
	path, manifestPath := filepath.Join(folder, witnessName), filepath.Join(folder, manifestName)
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && (m == nil || m.Serial == 0):
		return w, nil
	case err != nil:
		return w, unreadable(path, err)
	case m == nil:
		return w, &damageError{manifestPath, fs.ErrNotExist}
	}
	body, _ := unframe(0, content)
	if _, err := binary.Decode(body, binary.BigEndian, &w); err != nil {
		return witness{}, damaged(path, "it fails its checksum")
	}
	if w.Serial > m.Serial || w.Serial == m.Serial && w.Round != m.Round {
		return witness{}, damaged(manifestPath, "its last change is missing, or it is an older copy")
	}
	if w.Round != m.Round {
		w.Records = 0
	}
	return witness{m.Serial, m.Round, w.Records}, nil
}

func openManifest(folder string, m *manifest, w witness) (s *manifestStore, err error) {
	s, path := &manifestStore{witness: w}, filepath.Join(folder, witnessName)
	s.current.Store(m)
	if m.Serial == 0 {
		s.witness = witness{Round: m.Round}
		if err := replaceContent(path, s.witness.encode(), len(w.encode())); err != nil {
			return nil, err
		}
	}
	if s.witnessFile, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if s.file, err = os.OpenFile(filepath.Join(folder, manifestName), os.O_WRONLY, 0); err != nil {
		return nil, errors.Join(err, s.witnessFile.Close())
	}
	return s, nil
}

func (s *manifestStore) close() error {
	_ = s.witnessFile.Sync() // it may lag
	return errors.Join(s.witnessFile.Close(), s.file.Close())
}

// save stores an edit of a shallow copy. After an error the disk may have either.
func (s *manifestStore) save(edit func(*manifest)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.current.Load()
	next.Serial++
	edit(&next)
	encoded, err := next.encode()
	if err != nil {
		return err
	}
	err = writeAndFlush(s.file, encoded, int64(next.Serial%2)*slotSize)
	if s.uncertain = err != nil; err != nil {
		return err
	}
	s.current.Store(&next)
	if s.witness.Serial = next.Serial; s.witness.Round != next.Round {
		s.witness.Round, s.witness.Records = next.Round, 0
	}
	_ = writeAndFlush(s.witnessFile, s.witness.encode(), 0) // it may lag
	return nil
}

// settle undoes a save that failed, so that the bytes it names can be written over.
func (s *manifestStore) settle() error {
	s.mu.Lock()
	uncertain := s.uncertain
	s.mu.Unlock()
	if !uncertain {
		return nil
	}
	return s.save(func(*manifest) {})
}

// witnessRecords notes how many records the journal has flushed. It costs no
// flush itself, and still outlives anything but a crash of the machine.
func (s *manifestStore) witnessRecords(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.witness.Records = uint64(count)
	_, _ = s.witnessFile.WriteAt(s.witness.encode(), 0) // it may lag
}

// Set implements raft.StableStore.
func (s *manifestStore) Set(key, value []byte) error {
	return s.save(func(m *manifest) {
		stable := map[string][]byte{}
		maps.Copy(stable, m.Stable)
		stable[string(key)] = value
		m.Stable = stable
	})
}

// Get implements raft.StableStore.
func (s *manifestStore) Get(key []byte) ([]byte, error) {
	return s.current.Load().Stable[string(key)], nil
}

// SetUint64 implements raft.StableStore.
func (s *manifestStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (s *manifestStore) GetUint64(key []byte) (uint64, error) {
	return toUint64(s.current.Load().Stable[string(key)]), nil
}

// toUint64 gives 0 for a value that is absent.
func toUint64(value []byte) uint64 {
	if len(value) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}
