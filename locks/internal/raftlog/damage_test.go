package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

// An image is the files of a folder, by their paths within it.
type image map[string][]byte

func (s *shelf) image() image {
	im, root := image{}, os.DirFS(s.dir)
	s.check(fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && d.Name() != lockName {
			im[name], err = fs.ReadFile(root, name)
		}
		return err
	}))
	return im
}

func (s *shelf) restore(im image) {
	s.check(os.RemoveAll(filepath.Join(s.dir, folderName)))
	for name, content := range im {
		path := filepath.Join(s.dir, name)
		s.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
	}
}

func (s *shelf) shut() {
	s.check(s.Close())
	s.disk = nil
}

func (s *shelf) snapshot(index uint64, content []byte) {
	sink, err := s.snapshots.Create(1, index, s.term, soleVoter("a"), 1, nil)
	s.check(err)
	_, err = sink.Write(content)
	s.check(errors.Join(err, sink.Close()))
}

func (s *shelf) size() (total int) {
	for _, content := range s.image() {
		total += len(content)
	}
	return total
}

// promises describes all that the disk holds but its entries.
func (s *shelf) promises() string {
	m := s.stable.current.Load()
	list, err := s.snapshots.List()
	s.check(err)
	text := fmt.Sprint(s.identity().ID, m.Stable)
	for _, meta := range list {
		_, file, err := s.snapshots.Open(meta.ID)
		s.check(err)
		content, err := io.ReadAll(file)
		s.check(errors.Join(err, file.Close()))
		text += fmt.Sprintf("%v %q", *meta, content)
	}
	return text
}

// harm damages one file of a copy of im, mostly where it is not blank.
func harm(random *rand.Rand, im image, older []image) (harmed image, name, how string) {
	harmed, names := maps.Clone(im), slices.Sorted(maps.Keys(im))
	name = names[random.IntN(len(names))]
	content := bytes.Clone(im[name])
	spot := func() (at int) {
		for range 100_000 {
			if at = random.IntN(len(content)); content[at] != 0 {
				break
			}
		}
		return min(at+random.IntN(4), len(content)-1)
	}
	page := func() []byte {
		at := spot() / blockSize * blockSize
		return content[at:min(at+blockSize, len(content))]
	}
	kinds := []string{"flipped", "flipped", "flipped", "zeroed", "swapped", "cut", "missing", "older"}
	switch how = kinds[random.IntN(len(kinds))]; how {
	case "flipped":
		content[spot()] ^= 1 << random.IntN(8)
	case "zeroed":
		clear(page())
	case "swapped":
		a, b := page(), page()
		held := bytes.Clone(a)
		copy(a, b)
		copy(b, held)
	case "cut":
		content = content[:[]int{0, spot(), spot() / blockSize * blockSize}[random.IntN(3)]]
	case "missing":
		content = nil
	case "older":
		if len(older) > 0 {
			content = older[max(0, len(older)-1-random.IntN(3)*random.IntN(len(older)))][name]
		}
	}
	if harmed[name] = content; content == nil {
		delete(harmed, name)
	}
	return harmed, name, how
}

// wantRefusal wants a file named, the way back, and the files as they were.
func (s *shelf) wantRefusal(err error, im image, names ...string) {
	s.t.Helper()
	if !isDamage(err) || !strings.Contains(err.Error(), "runbook") ||
		!slices.ContainsFunc(names, func(name string) bool { return strings.Contains(err.Error(), name) }) {
		s.t.Fatalf("damage to %v gives %v", names, err)
	}
	if !maps.EqualFunc(s.image(), im, bytes.Equal) {
		s.t.Fatalf("files were changed: %v", err)
	}
}

func TestDamageLosesNothingOrIsRefused(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 2))
	for _, ending := range []string{"an entry", "a vote", "a snapshot"} {
		s := newShelf(t, t.TempDir())
		steps := map[string]func(){
			"an entry":   func() { s.store(s.next(0, 100, random.IntN(2)*blockSize)) },
			"a vote":     func() { s.term++; s.check(s.stable.SetUint64([]byte("LastVoteTerm"), s.term)) },
			"a snapshot": func() { _, last := s.bounds(); s.snapshot(last, fmt.Append(nil, "state ", last)); s.remove(0, last-5) },
			"a conflict": func() { _, last := s.bounds(); s.remove(last, last) },
			"a restart":  s.reopen,
		}
		var older []image
		for step := range strings.SplitSeq("an entry,an entry,a restart,an entry,a vote,a snapshot,an entry,a conflict,an entry,a restart,an entry,an entry,an entry,"+ending, ",") {
			older = append(older, s.image())
			steps[step]()
		}
		whole, promised, refused := s.image(), s.promises(), 0 // as after a kill
		s.shut()
		const rounds = 120
		for range rounds {
			harmed, name, how := harm(random, whole, older)
			s.restore(harmed)
			t.Logf("after %s: %s %s", ending, name, how)
			var err error
			if s.disk, err = openDisk(s.dir, quiet); err != nil {
				s.wantRefusal(err, harmed, name)
				refused++
				continue
			}
			s.verify()
			logtest.Equal(t, s.promises(), promised)
			s.shut()
		}
		logtest.Equal(t, refused > 0 && refused < rounds, true)
	}
}

func TestASaveThatACrashCutShortIsForgiven(t *testing.T) {
	t.Parallel()
	s := newShelf(t, t.TempDir())
	s.store(s.next(0, 100))
	before := s.image()
	s.check(s.StoreLogs(s.next(2, 100))) // moves the journal
	torn, slot := s.image(), s.stable.current.Load().Serial%2
	s.shut()
	for _, name := range []string{witnessName, journalName} {
		torn[filepath.Join(folderName, name)] = before[filepath.Join(folderName, name)]
	}
	torn[filepath.Join(folderName, manifestName)][slot*slotSize+100] ^= 1
	s.restore(torn)
	s.reopen()
	s.verify()
	logtest.Equal(t, len(s.image()), len(before))
	s.shut()
}

func TestASaveThatFailedChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShelf(t, t.TempDir())
	s.store(s.next(0, journalSize))
	s.store(s.next(0, 1))
	working := s.stable.file
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	s.check(err)
	s.stable.file = full
	wantError(t, s.StoreLogs(s.next(0, journalSize)), "no space")
	wantError(t, s.DeleteRange(1, 1), "no space")
	s.verify()

	s.check(full.Close())
	s.stable.file = working
	s.store(s.next(0, 2))
	s.reopen()
	s.verify()
	s.shut()
}

func TestWhatIsDamagedWhileRaftRunsIsNotHandedOut(t *testing.T) {
	t.Parallel()
	s := newShelf(t, t.TempDir())
	s.store(s.next(0, journalSize))
	s.snapshot(1, []byte("balance=1000"))
	var heard error
	s.snapshots.onDamage = func(err error) { heard = err }
	info := s.snapshots.newest()
	for path, read := range map[string]func() error{
		s.segments[0].file.Name():     func() error { return s.GetLog(1, new(raft.Log)) },
		info.path(s.snapshots.folder): func() error { _, _, err := s.snapshots.Open(info.ID); return err },
	} {
		content, err := os.ReadFile(path)
		s.check(err)
		content[len(content)*2/3] ^= 8
		s.check(os.WriteFile(path, content, 0o600))
		wantError(t, read(), path)
	}
	wantError(t, heard, info.ID)
	s.shut()
}

func TestASnapshotThatWasOvertakenCanStillBeInstalled(t *testing.T) {
	t.Parallel()
	s := newShelf(t, t.TempDir())
	late, err := s.snapshots.Create(1, 5, 0, soleVoter("a"), 1, nil)
	s.check(err)
	s.snapshot(9, []byte("newer"))
	s.check(late.Close())
	_, file, err := s.snapshots.Open(late.ID())
	s.check(err)
	s.check(file.Close())
	logtest.Equal(t, s.snapshotIndex(), 9)
	s.shut()
}

func TestTheFolderShrinks(t *testing.T) {
	t.Parallel()
	s := newShelf(t, t.TempDir())
	empty := s.size()
	for range 16 {
		s.store(s.next(0, 2<<20))
	}
	s.snapshot(16, make([]byte, 32<<20))
	s.verify() // they are less to send than the snapshot
	s.store(s.next(0, 1))
	s.snapshot(17, []byte("emptied"))
	logtest.Equal(t, s.size()-empty < trailingBytes+segmentSize, true)
	s.check(s.DeleteRange(0, 16))
	logtest.Equal(t, s.size()-empty < blockSize, true)
	s.shut()
}

func TestSalvageKeepsWhatComesBeforeTheDamage(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a")
	for _, key := range []string{"early", "middle", "late"} {
		put(r.members["a"], key, 1).OK()
		r.stop("a")
		r.join("a")
	}
	put(r.members["a"], "newest", 1).OK()
	r.stop("a")
	s := &shelf{t: t, dir: r.dirs["a"]}
	whole := s.image()
	for _, c := range []struct{ damaged, kept string }{{"newest", "late"}, {"late", "middle"}} {
		harmed, name := maps.Clone(whole), ""
		for path, content := range whole {
			if bytes.Contains(content, []byte(c.damaged)) {
				harmed[path] = bytes.ReplaceAll(content, []byte(c.damaged), bytes.ToUpper([]byte(c.damaged)))
				name = max(name, path)
			}
		}
		s.restore(harmed)
		_, err := Recover(s.dir, false, quiet)
		s.wantRefusal(err, harmed, name, segmentsName)
		_, err = Recover(s.dir, true, quiet)
		s.check(err)
		r.dirs[c.kept] = s.dir // under a new name, since the old one's leave is lost
		wantValue(t, r.join(c.kept), c.kept, 1, 1)
		r.stop(c.kept)
		for _, content := range s.image() {
			logtest.Equal(t, bytes.Contains(bytes.ToLower(content), []byte(c.damaged)), false)
		}
	}
}
