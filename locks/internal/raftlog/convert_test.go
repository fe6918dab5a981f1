package raftlog

import (
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	bolt "go.etcd.io/bbolt"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

// firstFormat has a snapshot up to 20, entries from 11 in bbolt, and the last two
// in the journal. One of those is in bbolt too, as after a crash in moving it.
func firstFormat(t *testing.T) *shelf {
	s := &shelf{t: t, dir: t.TempDir(), want: map[uint64]*raft.Log{}}
	folder, round := filepath.Join(s.dir, folderName), newRound()
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(folder, 2, raftLogger(quiet))
	s.check(err)
	_, transport := raft.NewInmemTransport("a")
	sink, err := snapshots.Create(1, 20, 1, soleVoter("a"), 1, transport)
	s.check(err)
	_, err = sink.Write([]byte("state"))
	s.check(errors.Join(err, sink.Close()))
	encode := func(value any) (encoded []byte) {
		s.check(codec.NewEncoderBytes(&encoded, &msgpack).Encode(value))
		return encoded
	}
	number := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	s.expect(s.next(10, make([]int, 190)...))
	db, err := bolt.Open(filepath.Join(folder, boltName), 0o600, &bolt.Options{NoFreelistSync: true})
	s.check(err)
	s.check(errors.Join(db.Update(func(tx *bolt.Tx) error {
		keys, err1 := tx.CreateBucket([]byte(keysBucket))
		logs, err2 := tx.CreateBucket([]byte(logsBucket))
		s.check(errors.Join(err1, err2))
		for index := uint64(11); index < 200; index++ {
			s.check(logs.Put(number(index), encode(s.want[index])))
		}
		return errors.Join(keys.Put([]byte(identityKey), []byte(`{"format":1,"id":"a","cluster":"c"}`)),
			keys.Put([]byte(roundKey), number(round)), keys.Put([]byte(termKey), number(7)), keys.Put([]byte("LastVoteCand"), []byte("b")))
	}), db.Close()))
	s.check(replaceContent(s.journalPath(), nil, journalSize))
	j, err := openJournal(s.journalPath(), false)
	s.check(err)
	j.begin(round)
	s.check(errors.Join(j.append(encode([]*raft.Log{s.want[199], s.want[200]})), j.file.Close()))
	return s
}

func TestAConversionCanBeCutShortAtEveryStep(t *testing.T) {
	t.Parallel()
	s := firstFormat(t)
	old := s.image()
	_, err := convert(filepath.Join(s.dir, folderName), nil)
	s.check(err)
	converted := s.image()
	database := filepath.Join(folderName, boltName)
	for name, content := range old {
		logtest.Equal(t, string(converted[name]) == string(content), name != database)
	}
	withManifest := maps.Clone(converted)
	withManifest[database], withManifest[database+".new"] = old[database], []byte("torn")
	withSegments := maps.Clone(withManifest)
	delete(withSegments, filepath.Join(folderName, manifestName))
	for _, im := range []image{old, withSegments, withManifest, converted} {
		s.restore(im)
		for range 2 {
			s.reopen()
			s.verify()
			term, _ := s.stable.GetUint64([]byte(termKey))
			vote, _ := s.stable.Get([]byte("LastVoteCand"))
			logtest.Equal(t, term == 7 && string(vote) == "b" && s.identity().ID == "a" && s.snapshotIndex() == 20, true)
		}
		s.shut()
	}

	s.check(os.WriteFile(filepath.Join(s.dir, database), old[database], 0o600))
	mixed := s.image()
	_, err = openDisk(s.dir, quiet)
	s.wantRefusal(err, mixed, database)
}

// Format 1 cannot tell of a changed value, nor of the journal's last record.
func TestDamageToTheFirstFormatIsRefusedOrLeavesNoGap(t *testing.T) {
	t.Parallel()
	random, s := rand.New(rand.NewPCG(3, 3)), firstFormat(t)
	whole := s.image()
	for range 150 {
		harmed, name, how := harm(random, whole, nil)
		s.restore(harmed)
		t.Log(name, how)
		var err error
		if s.disk, err = openDisk(s.dir, quiet); err != nil {
			s.wantRefusal(err, harmed, name, boltName)
			continue
		}
		for index := s.snapshotIndex() + 1; index < 200; index++ {
			s.check(s.GetLog(index, new(raft.Log)))
		}
		s.shut()
	}
}
