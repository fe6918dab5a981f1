package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func stopSingle(s *supervisor) {
	s.signal(os.Kill)
	s.wait()
}

func TestADamagedDataFileLosesNothingOrStopsTheStart(t *testing.T) {
	long(t)
	dir := tempDir(t)
	folder, path := []string{"--data-dir", dir}, filepath.Join(dir, "state.db")
	s := start(t, spec{flags: folder})
	storeSample(s, "first")
	stopSingle(s)
	present := readFile(t, path)
	old := tempDir(t)
	tar(t, "--extract", "--no-same-owner", "--file", ok(filepath.Abs("testdata/stored/single-1.tar.gz"))(t), "--directory", old)
	release := readFile(t, filepath.Join(old, "data", "state.db"))

	flip := func(file string, at int) string { return file[:at] + string([]byte{file[at] ^ 1}) + file[at+1:] }
	const header, records = 32 << 10, 36 << 10
	random := rand.New(rand.NewPCG(1, 1))
	for _, damaged := range []string{flip(present, records+random.IntN(500)), flip(release, 16+random.IntN(64))} {
		writeFile(t, dir, "state.db", damaged)
		said := prepare(t, spec{flags: folder}).launch().wantExit(125).stderr()
		contains(t, "the refusal", said, path+" is corrupt", "Restore it from a backup")
		equal(t, "the file is left as it is", readFile(t, path) == damaged, true)
	}
	writeFile(t, dir, "state.db", flip(flip(present, random.IntN(header)), len(present)-1))
	wantSample(start(t, spec{flags: folder}), "first")
}

func TestTheReleasesDataFileIsConvertedAndThenRefusedByIt(t *testing.T) {
	long(t)
	dir := tempDir(t)
	ours := spec{flags: []string{"--data-dir", dir}}
	theirs := spec{flags: ours.flags, program: releaseBinary(t)}
	s := start(t, theirs)
	storeSample(s, "first")
	stopSingle(s)
	stopSingle(start(t, ours))
	contains(t, "the release's refusal", prepare(t, theirs).launch().wantExit(125).stderr(),
		filepath.Join(dir, "state.db")+" was written by a newer fwdsupervisor")
	wantSample(start(t, ours), "first")
}
