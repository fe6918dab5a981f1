package raftlog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	snapshotFile = "state.bin"
	// A snapshot is flushed in steps, since the journal's flush may wait for one.
	snapshotFlush = 4 << 20
	// Of the entries that a snapshot covers, as many bytes are kept as it has
	// itself, or this many. A follower that needs more is sent the snapshot.
	trailingBytes = 16 << 20
)

// snapshotInfo is what the manifest keeps of a snapshot.
type snapshotInfo struct {
	raft.SnapshotMeta
	Sum uint32
}

// A snapshotStore keeps only the newest snapshot, which the manifest names: the
// log need not reach back to an older one.
type snapshotStore struct {
	folder  string
	entries *entryStore
	// onDamage hears of a snapshot that raft would otherwise try for ever.
	onDamage func(error)

	replacing sync.Mutex
	// overtaken was finished after a newer one. Raft may still open it, to install it.
	overtaken *snapshotInfo
}

func (s *snapshotStore) newest() *snapshotInfo { return s.entries.manifest.current.Load().Snapshot }

func (info *snapshotInfo) path(folder string) string {
	return filepath.Join(folder, info.ID, snapshotFile)
}

// check reads all of the snapshot's file, and leaves its offset alone.
func (info *snapshotInfo) check(file *os.File) error {
	sum := crc32.New(castagnoli)
	size, err := io.Copy(sum, io.NewSectionReader(file, 0, info.Size+1))
	if err == nil && (size != info.Size || sum.Sum32() != info.Sum) {
		return damaged(file.Name(), "it fails its checksum")
	}
	return unreadable(file.Name(), err)
}

// List implements raft.SnapshotStore.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if info := s.newest(); info != nil {
		return []*raft.SnapshotMeta{new(info.SnapshotMeta)}, nil
	}
	return nil, nil
}

// Open implements raft.SnapshotStore.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	info, file, err := s.find(id)
	if err == nil {
		if err = info.check(file); err == nil {
			return new(info.SnapshotMeta), file, nil
		}
		_ = file.Close()
	}
	if isDamage(err) {
		s.onDamage(err)
	}
	return nil, nil, err
}

func (s *snapshotStore) find(id string) (*snapshotInfo, *os.File, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	for _, info := range []*snapshotInfo{s.newest(), s.overtaken} {
		if info != nil && info.ID == id {
			file, err := os.Open(info.path(s.folder))
			return info, file, unreadable(info.path(s.folder), err)
		}
	}
	return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
}

// Create implements raft.SnapshotStore.
func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	sink := &snapshotSink{store: s, info: snapshotInfo{SnapshotMeta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d-%d", term, index, time.Now().UnixNano()),
		Index: index, Term: term, Configuration: configuration, ConfigurationIndex: configurationIndex,
	}}}
	err := os.Mkdir(filepath.Join(s.folder, sink.ID()), 0o700)
	if err != nil {
		return nil, err
	}
	if sink.file, err = os.OpenFile(sink.info.path(s.folder), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return nil, errors.Join(err, s.remove(&sink.info))
	}
	sink.buffer = bufio.NewWriterSize(sink.file, 64<<10)
	return sink, nil
}

func (s *snapshotStore) remove(info *snapshotInfo) error {
	if info == nil {
		return nil
	}
	return os.RemoveAll(filepath.Join(s.folder, info.ID))
}

// adopt takes a snapshot that is on the disk. After an error the manifest may
// name it, so it stays until the next start.
func (s *snapshotStore) adopt(info *snapshotInfo) error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	old := s.newest()
	if old != nil && cmp.Or(cmp.Compare(info.Term, old.Term), cmp.Compare(info.Index, old.Index)) < 0 {
		old, s.overtaken = s.overtaken, info
		_ = s.remove(old)
		return nil
	}
	if err := s.entries.manifest.save(func(m *manifest) { m.Snapshot = info }); err != nil {
		return err
	}
	// These only make room, and the snapshot counts whether they succeed or not.
	_, _ = s.remove(old), s.remove(s.overtaken)
	s.overtaken = nil
	_ = s.entries.trim(info.Index, max(info.Size, trailingBytes))
	return nil
}

type snapshotSink struct {
	store  *snapshotStore
	info   snapshotInfo
	file   *os.File // nil once it has been closed or cancelled
	buffer *bufio.Writer
	failed error
}

func (k *snapshotSink) ID() string { return k.info.ID }

func (k *snapshotSink) Write(data []byte) (written int, err error) {
	for k.failed == nil && written < len(data) {
		step := data[written:]
		step = step[:min(len(step), int(snapshotFlush-k.info.Size%snapshotFlush))]
		_, k.failed = k.buffer.Write(step)
		written += len(step)
		k.info.Size, k.info.Sum = k.info.Size+int64(len(step)), crc32.Update(k.info.Sum, castagnoli, step)
		if k.info.Size%snapshotFlush == 0 {
			k.flush()
		}
	}
	return written, k.failed
}

func (k *snapshotSink) flush() { k.failed = cmp.Or(k.failed, k.buffer.Flush(), k.file.Sync()) }

func (k *snapshotSink) Close() error {
	if k.file == nil {
		return k.failed
	}
	k.flush()
	if k.failed = cmp.Or(k.failed, syncPath(filepath.Dir(k.file.Name())), syncPath(k.store.folder)); k.failed != nil {
		return errors.Join(k.failed, k.Cancel())
	}
	_ = k.file.Close() // it has been flushed
	k.file, k.failed = nil, k.store.adopt(new(k.info))
	return k.failed
}

func (k *snapshotSink) Cancel() error {
	if k.file == nil {
		return nil
	}
	_ = k.file.Close()
	k.file, k.failed = nil, cmp.Or(k.failed, os.ErrClosed)
	return k.store.remove(&k.info)
}
