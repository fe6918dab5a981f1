package raftlog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

const (
	diskFormat = 2

	folderName    = "cluster"
	lockName      = "lock"
	manifestName  = "raft.manifest"
	witnessName   = "raft.witness"
	journalName   = "raft.journal"
	segmentsName  = "log"
	snapshotsName = "snapshots"
)

// disk is a member's raft state. Its identity is in the same file as its vote
// and the list of its entries, so that none of them can be lost alone.
type disk struct {
	*entryStore
	stable    *manifestStore
	snapshots *snapshotStore
	log       *slog.Logger

	folder  string
	lock    *os.File
	salvage bool
}

// Used tells whether a cluster's member has kept its state in dataDir.
func Used(dataDir string) bool {
	return slices.ContainsFunc([]string{manifestName, boltName}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dataDir, folderName, name))
		return err == nil
	})
}

func newDisk(dataDir string, log *slog.Logger) *disk {
	return &disk{folder: filepath.Join(dataDir, folderName), log: log}
}

func (d *disk) unusable(err error) error {
	return fmt.Errorf("cannot use --data-dir %s: %w", filepath.Dir(d.folder), err)
}

// openDisk needs no room, unless the folder is new or of the first format.
func openDisk(dataDir string, log *slog.Logger) (*disk, error) {
	d := newDisk(dataDir, log)
	err := os.MkdirAll(d.folder, 0o700)
	if err == nil {
		err = d.load()
	}
	if err == nil {
		err = d.boot()
	}
	if err != nil {
		_ = d.Close()
		return nil, d.unusable(err)
	}
	return d, nil
}

// load checks every byte that counts.
func (d *disk) load() (err error) {
	if d.lock, err = lockFile(filepath.Join(d.folder, lockName), os.O_CREATE); err != nil {
		return err
	}
	m, err := readManifest(filepath.Join(d.folder, manifestName))
	if err != nil {
		return err
	}
	w, err := readWitness(d.folder, m)
	if m != nil {
		err = d.forgive(err)
	}
	if err != nil {
		return err
	}
	if m, err = convert(d.folder, m); err != nil {
		return err
	}
	d.entryStore = &entryStore{folder: filepath.Join(d.folder, segmentsName)}
	d.snapshots = &snapshotStore{folder: filepath.Join(d.folder, snapshotsName), entries: d.entryStore, onDamage: func(error) {}}
	if err := d.checkSnapshot(m.Snapshot); err != nil {
		return err
	}
	records, err := d.loadEntries(m, w)
	if err != nil {
		return err
	}
	if d.stable, err = openManifest(d.folder, m, w); err != nil {
		return err
	}
	d.manifest = d.stable
	if !d.salvage {
		d.stable.witnessRecords(records)
	}
	return errors.Join(os.MkdirAll(d.entryStore.folder, 0o700), os.MkdirAll(d.snapshots.folder, 0o700), syncPath(d.folder), syncPath(filepath.Dir(d.folder)))
}

// forgive lets damage pass if the folder is being salvaged.
func (d *disk) forgive(err error) error {
	if damage := new(*damageError); d.salvage && errors.As(err, damage) {
		d.log.Warn("giving up what is damaged", "file", (*damage).path, "cause", (*damage).cause)
		return nil
	}
	return err
}

func (d *disk) checkSnapshot(info *snapshotInfo) error {
	if info == nil {
		return nil
	}
	file, err := os.Open(info.path(d.snapshots.folder))
	if err != nil {
		return unreadable(info.path(d.snapshots.folder), err)
	}
	defer file.Close()
	return info.check(file)
}

func (d *disk) loadEntries(m *manifest, w witness) (records int, err error) {
	for _, info := range m.Segments {
		s, err := openSegment(d.entryStore.folder, info)
		if s.file != nil {
			d.segments = append(d.segments, s)
		}
		if err := d.forgive(err); err != nil {
			return 0, err
		}
	}
	path := filepath.Join(d.folder, journalName)
	d.recent, records, err = readJournal(path, m.Round)
	if err == nil && uint64(records) < w.Records {
		err = damaged(path, "it has %d whole records, and had %d", records, w.Records)
	}
	if err := d.forgive(err); err != nil {
		return 0, err
	}
	d.journal, err = openJournal(path, d.salvage)
	return records, err
}

// boot counts a start, and clears away what a crash has left behind.
func (d *disk) boot() error {
	used, err := raft.HasExistingState(d, d.stable, d.snapshots)
	if err != nil {
		return err
	}
	err = d.change(func(identity *roster.Identity) {
		identity.Boot++
		if identity.ID == "" {
			identity.ID = randomID()
		}
		// Only a founder has a log before it has a cluster: it was interrupted.
		if used && identity.Cluster == "" {
			identity.Cluster = randomID()
		}
	})
	if err != nil {
		return err
	}
	m := d.stable.current.Load()
	sweep(d.snapshots.folder, func(name string) bool { return m.Snapshot != nil && m.Snapshot.ID == name })
	sweep(d.entryStore.folder, func(name string) bool {
		return slices.ContainsFunc(m.Segments, func(s segmentInfo) bool { return s.name() == name })
	})
	return nil
}

// Close closes what load got as far as opening.
func (d *disk) Close() (err error) {
	if d.entryStore != nil {
		err = d.close()
	}
	if d.stable != nil {
		err = errors.Join(err, d.stable.close())
	}
	if d.lock != nil {
		err = errors.Join(err, d.lock.Close())
	}
	return err
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

func (d *disk) identity() roster.Identity { return d.stable.current.Load().Identity }

// change stores an edit of the identity, or leaves it as it was.
func (d *disk) change(edit func(*roster.Identity)) error {
	return d.stable.save(func(m *manifest) { edit(&m.Identity) })
}
