package raftlog

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/fwdsupervisor/fwdsupervisor/internal/roster"
)

const (
	folderName    = "cluster"
	fileName      = "raft.db"
	journalName   = "raft.journal"
	diskFormat    = 1
	keptSnapshots = 2
	lockWait      = 2 * time.Second
)

var identityKey = []byte("fwdsupervisor.identity")

// disk is a member's raft state. Its identity is in the same file as its log
// and its vote, so that none of them can be lost alone.
type disk struct {
	*entryStore
	stable    *raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
	log       *slog.Logger
	failing   atomic.Bool

	changing sync.Mutex
	identity atomic.Pointer[roster.Identity]
}

type identityRecord struct {
	Format int `json:"format"`
	roster.Identity
}

// Used tells whether a cluster's member has kept its state in dataDir.
func Used(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, folderName, fileName))
	return err == nil
}

func openDisk(dataDir string, create bool, log *slog.Logger) (*disk, error) {
	d := &disk{log: log}
	if err := d.open(filepath.Join(dataDir, folderName), create); err != nil {
		_ = d.Close()
		if errors.Is(err, bolterrors.ErrTimeout) {
			err = errors.New("another supervisor is using it")
		}
		return nil, fmt.Errorf("cannot use --data-dir %s: %w", dataDir, err)
	}
	return d, nil
}

func (d *disk) open(folder string, create bool) (err error) {
	path := filepath.Join(folder, fileName)
	if create {
		err = os.MkdirAll(folder, 0o700)
	} else {
		_, err = os.Stat(path)
	}
	if err != nil {
		return err
	}
	// bbolt meets a damaged file with a panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s is corrupt, and was left as it is: %v", path, cause)
		}
	}()
	options := &bolt.Options{Timeout: lockWait, NoFreelistSync: true, FreelistType: bolt.FreelistMapType}
	if d.stable, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options, MsgpackUseNewTimeFormat: true}); err != nil {
		return err
	}
	if err := d.loadIdentity(); err != nil {
		return err
	}
	if d.entryStore, err = openEntries(d.stable, filepath.Join(folder, journalName)); err != nil {
		return err
	}
	if d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(folder, keptSnapshots, raftLogger(d.log)); err != nil {
		return err
	}
	used, err := raft.HasExistingState(d, d.stable, d.snapshots)
	if err != nil {
		return err
	}
	if used && d.identity.Load().ID == "" {
		return fmt.Errorf("%s has snapshots but has lost raft.db: remove the folder to join as a new member", folder)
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
	return errors.Join(err, syncFolder(folder), syncFolder(filepath.Dir(folder)))
}

// Close closes what open got as far as opening.
func (d *disk) Close() (err error) {
	if d.entryStore != nil {
		err = d.close()
	}
	if d.stable != nil {
		err = errors.Join(err, d.stable.Close())
	}
	return err
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

func (d *disk) loadIdentity() error {
	var record identityRecord
	d.identity.Store(&record.Identity)
	stored, err := d.stable.Get(identityKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(stored, &record)
	}
	if err == nil && record.Format != diskFormat {
		return fmt.Errorf("its cluster state has format %d, and this program knows format %d", record.Format, diskFormat)
	}
	return err
}

// change stores an edit of the identity, or leaves it as it was.
func (d *disk) change(edit func(*roster.Identity)) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	next := *d.identity.Load()
	edit(&next)
	encoded, err := json.Marshal(identityRecord{diskFormat, next})
	if err == nil {
		err = d.stable.Set(identityKey, encoded)
	}
	if err == nil {
		d.identity.Store(&next)
	}
	return err
}

// StoreLogs makes a failing disk heard, since raft's own log is kept quiet.
func (d *disk) StoreLogs(entries []*raft.Log) error {
	err := d.entryStore.StoreLogs(entries)
	if was := d.failing.Swap(err != nil); err != nil && !was {
		d.log.Error("cannot write the cluster's log to --data-dir", "error", err)
	}
	return err
}
