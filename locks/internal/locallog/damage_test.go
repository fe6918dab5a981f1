package locallog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

// A model is what a folder should hold.
type model struct {
	values   map[key]value
	counters counters
}

func (m model) equals(f *folder) bool {
	return f.data != nil && maps.Equal(f.contents.values, m.values) && f.data.header.Counters == m.counters
}

func (m model) after(u update) model {
	next := contents{values: maps.Clone(m.values)}
	for _, r := range u.records {
		next.apply(r)
	}
	return model{next.values, m.counters.raised(u.counters)}
}

func anyUpdate(random *rand.Rand, size int) (u update) {
	for range 1 + random.IntN(4) {
		r := record{key: key{kindEntry, "m", fmt.Sprint(random.IntN(40))}}
		switch random.IntN(5) {
		case 0:
			u.counters = counters{random.Uint64N(1000), random.Uint64N(1000)}
		case 1:
			r = record{key{kind: kindTx, name: r.name}, value{json: fmt.Sprintf(`{"id":%q,"state":"in-doubt"}`, r.name)}}
		default:
			r.value = value{json: `"` + strings.Repeat("x", random.IntN(size)) + `"`, version: 1 + random.Uint64N(1000)}
		}
		u.records = append(u.records, r)
	}
	return u
}

func noFlush(*os.File) error { return nil }

func writeFormat2(t *testing.T, dir string, random *rand.Rand) (m model) {
	f := openFolder(t, dir)
	f.flush = noFlush
	for range 100 {
		u := anyUpdate(random, 1000)
		check(t, f.store(u))
		m = m.after(u)
	}
	check(t, f.close())
	return m
}

func writeFormat1(t *testing.T, dir string, random *rand.Rand) (m model) {
	db, err := bolt.Open(filepath.Join(dir, fileName), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, PageSize: 4096})
	check(t, err)
	for range 100 {
		u := anyUpdate(random, 1000)
		m = m.after(u)
		check(t, db.Update(func(tx *bolt.Tx) error {
			bucket := func(name string) *bolt.Bucket { b, _ := tx.CreateBucketIfNotExists([]byte(name)); return b }
			put := func(in, name string, value any) {
				body, _ := json.Marshal(value)
				check(t, bucket(in).Put([]byte(name), binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(append([]byte(name), body...)))))
			}
			put("meta", "token", m.counters.Token)
			put("meta", "version-floor", m.counters.VersionFloor)
			for _, r := range u.records {
				switch {
				case r.kind == kindTx:
					put("transactions", r.name, json.RawMessage(r.json))
				case r.deletion():
					check(t, bucket("maps").Delete([]byte("1:m"+r.name)))
				default:
					put("maps", "1:m"+r.name, map[string]any{"map": "m", "key": r.name, "value": r.json, "version": r.version})
				}
			}
			return bucket("meta").Put([]byte("format"), []byte("1"))
		}))
	}
	check(t, db.Close())
	return m
}

func damage(random *rand.Rand, good []byte) []byte {
	const pageSize = 4096
	bad := bytes.Clone(good)
	page := func() []byte { return bad[random.IntN(len(bad)/pageSize)*pageSize:][:pageSize] }
	bit := byte(1) << random.IntN(8)
	switch random.IntN(8) {
	case 0:
		clear(page())
	case 1:
		a, b := page(), page()
		old := bytes.Clone(a)
		copy(a, b)
		copy(b, old)
	case 2:
		return bad[:random.IntN(len(bad))]
	case 3:
		return bad[:random.IntN(12)*pageSize]
	case 4: // the headers of either format
		bad[[]int{0, pageSize, headerAt}[random.IntN(3)]+random.IntN(80)] ^= bit
	case 5:
		page()[random.IntN(32)] ^= bit
	default:
		page()[random.IntN(pageSize)] ^= bit
	}
	return bad
}

func TestDamageLosesNothingOrIsRefused(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(*testing.T, string, *rand.Rand) model{"format 1": writeFormat1, "format 2": writeFormat2} {
		t.Run(name, func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
			want := write(t, dir, random)
			good, refusals := fileBytes(t, dir), 0
			file, err := os.OpenFile(filepath.Join(dir, fileName), os.O_WRONLY, 0)
			check(t, err)
			defer file.Close()
			for round := range 1000 {
				bad := damage(random, good)
				_, err := file.WriteAt(bad, 0)
				check(t, errors.Join(err, file.Truncate(int64(len(bad)))))
				f := &folder{path: dir, flush: noFlush}
				if _, err = f.load(); err != nil && strings.Contains(err.Error(), file.Name()) && strings.Contains(err.Error(), "backup") {
					refusals++
				} else if err != nil || !want.equals(f) {
					t.Fatalf("round %d: %d of %d values, %v", round, len(f.contents.values), len(want.values), err)
				}
				check(t, f.close())
			}
			logtest.Equal(t, refusals > 0 && refusals < 1000, true)
		})
	}
}

// A crashDisk has the files that a power cut could leave, at each flush: what was
// flushed before, and any of the sectors that were written since.
type crashDisk struct {
	t              *testing.T
	random         *rand.Rand
	dir, scratch   string
	flushed, draft []byte
	inode          os.FileInfo
	allowed        []model
	crashes        int
}

func (d *crashDisk) flush(file *os.File) error {
	flushing, _ := file.Stat()
	named, _ := os.Stat(filepath.Join(d.dir, fileName))
	now := fileBytes(d.t, d.dir)
	if d.inode == nil || !os.SameFile(named, d.inode) {
		d.inode, d.flushed = named, d.draft
	}
	left := bytes.Clone(now)
	for at := 0; at < len(left); at += 512 {
		if sector := left[at:min(at+512, len(left))]; d.random.IntN(2) == 0 {
			clear(sector)
			copy(sector, d.flushed[min(at, len(d.flushed)):])
		}
	}
	d.recover(left)
	if os.SameFile(flushing, named) {
		d.flushed = now
	} else {
		d.draft, _ = os.ReadFile(filepath.Join(d.dir, fileName+".new"))
	}
	return nil
}

func (d *crashDisk) recover(left []byte) {
	d.crashes++
	check(d.t, os.WriteFile(filepath.Join(d.scratch, fileName), left, 0o600))
	f := &folder{path: d.scratch, flush: noFlush}
	_, err := f.load()
	check(d.t, err)
	logtest.Equal(d.t, slices.ContainsFunc(d.allowed, func(m model) bool { return m.equals(f) }), true)
	check(d.t, f.close())
}

func TestAPowerCutAtAnyFlushKeepsWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	want := writeFormat1(t, dir, random)
	disk := &crashDisk{t: t, random: random, dir: dir, scratch: t.TempDir(), draft: fileBytes(t, dir), allowed: []model{want}}
	f := &folder{path: dir, flush: disk.flush}
	defer f.close()
	_, err := f.load()
	check(t, errors.Join(err, f.rewrite(t.Context())))
	f.compactor = &compactor{stop: func() {}} // the test does its work
	for round := range 100 {
		u := anyUpdate(random, 1000)
		disk.allowed = []model{want, want.after(u)}
		check(t, f.store(u))
		want, disk.allowed = disk.allowed[1], disk.allowed[1:]
		disk.recover(disk.flushed)
		switch round % 10 {
		case 3:
			check(t, f.rewrite(t.Context()))
		case 7:
			logtest.Equal(t, f.compactInPlace(), true)
		}
	}
	logtest.Equal(t, disk.crashes > 300, true)
}
