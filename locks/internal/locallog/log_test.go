package locallog

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

var quiet = slog.New(slog.DiscardHandler)

func start(t *testing.T, dir string) *logtest.Member {
	t.Helper()
	return logtest.Start(t, "here", New(dir, false, quiet))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, dir, cause string) {
	t.Helper()
	if _, err := logtest.Open(t, "here", New(dir, false, quiet)); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "--data-dir "+dir) {
		t.Fatalf("got %v, want %q", err, cause)
	}
}

// inChild reports whether this is the copy of the test that runInChild started, and its folder.
func inChild() (dir string, is bool) { return os.LookupEnv("LOCALLOG_TEST_DIR") }

func runInChild(t *testing.T, dir string, attr *syscall.SysProcAttr) (string, error) {
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env, child.SysProcAttr = append(os.Environ(), "LOCALLOG_TEST_DIR="+dir), attr
	output, err := child.CombinedOutput()
	return string(output), err
}

func TestConformance(t *testing.T) {
	t.Parallel()
	logtest.Run(t, logtest.Target{New: func(t *testing.T) func(string) store.Log {
		dir := t.TempDir()
		return func(string) store.Log { return New(dir, false, quiet) }
	}})
}

func TestWhatWasAcknowledgedSurvivesAKill(t *testing.T) {
	t.Parallel()
	if dir, is := inChild(); is {
		ann := start(t, dir).Session("ann")
		ann.Lock("plain").OK()
		ann.Begin("t")
		ann.Lock("a").OK()
		ann.Map("put", `,"value":7`).OK()
		ann.Tx("prepare", "t").OK()
		check(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	dir := t.TempDir()
	if output, err := runInChild(t, dir, nil); fmt.Sprint(err) != "signal: killed" {
		t.Fatal(err, output)
	}
	m := start(t, dir)
	logtest.Equal(t, len(m.Said("left in-doubt", "id=t", "age=", "owner=ann@here")), 1)
	m.Shows("a", "ann:exclusive")
	m.Shows("plain", "")
	logtest.Equal(t, string(m.Map("get").OK().Value), "7")
}

func TestTheFolderIsMadeOnFirstNeedAndPlainLocksLeaveItAlone(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a", "b")
	ann := start(t, dir).Session("ann")
	ann.Begin("t")
	ann.Tx("commit", "t").OK()
	ann.Map("get").Fails(wire.NotFound)
	_, err := os.Stat(dir)
	logtest.Equal(t, os.IsNotExist(err), true)

	ann.Lock("first").OK()
	info, err := os.Stat(dir)
	check(t, err)
	logtest.Equal(t, info.Mode().Perm(), 0o700)
	before := fileBytes(t, dir)
	ann.Begin("t")
	ann.Lock("a b").OK()
	ann.Tx("commit", "t").OK()
	logtest.Equal(t, bytes.Equal(fileBytes(t, dir), before), true)
}

func fileBytes(t *testing.T, dir string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, fileName))
	check(t, err)
	return data
}

// openFolder is for a folder that nobody uses.
func openFolder(t *testing.T, dir string) *folder {
	t.Helper()
	f := New(dir, false, quiet).folder
	t.Cleanup(func() { _ = f.close() })
	_, err := f.load()
	check(t, err)
	return f
}

func TestTokensRiseThoughTheClockGoesBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	last := uint64(time.Now().AddDate(1, 0, 0).UnixMicro())
	f := openFolder(t, dir)
	check(t, errors.Join(f.store(update{counters: counters{Token: last}}), f.close()))
	for range 3 {
		m := start(t, dir)
		token := m.Session("ann").Lock("a").OK().Token
		logtest.Equal(t, token > last, true)
		last = token
		check(t, m.Close())
	}
}

func TestWithoutAFolderOnlyDurableOperationsFail(t *testing.T) {
	t.Parallel()
	const dir = "/dev/null/data"
	m := start(t, dir)
	ann := m.Session("ann")
	ann.Begin("t")
	token := ann.Lock("a").OK().Token
	ann.Map("put", `,"value":1`).Fails(wire.Unavailable, "--data-dir "+dir)
	ann.Map("get").Fails(wire.NotFound)
	ann.Tx("prepare", "t").Fails(wire.Unavailable, "--data-dir")
	m.Lists()
	ann.Tx("commit", "t").OK()
	logtest.Equal(t, start(t, dir).Session("bob").Lock("a").OK().Token > token, true)
}

func TestOneSupervisorAtATime(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	first, early := start(t, dir), logtest.Start(t, "early", New(dir, true, quiet))
	first.Map("put", `,"value":1`).OK()
	refused(t, dir, "another supervisor")

	late := logtest.Start(t, "late", New(dir, true, quiet))
	late.Map("get").Fails(wire.Unavailable, "another supervisor")
	for _, m := range []*logtest.Member{early, late} {
		m.Session("ann").Lock("a").OK()
		m.Map("put", `,"value":2`).Fails(wire.Unavailable, "another supervisor is using it")
	}
	check(t, first.Close())
	early.Map("put", `,"value":2`).Fails(wire.Unavailable, "restart")
	logtest.Equal(t, string(start(t, dir).Map("get").OK().Value), "1")
}

func TestANewerFileIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := openFolder(t, dir)
	check(t, f.establish())
	check(t, errors.Join(f.data.writeHeader(header{Magic: magic, Format: fileFormat + 1}), f.close()))
	refused(t, dir, "state.db was written by a newer fwdsupervisor")
}

func TestACorruptFileIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	good := t.TempDir()
	m := start(t, good)
	m.Map("put", `,"value":"precious"`).OK()
	check(t, m.Close())
	file, header := fileBytes(t, good), 2*os.Getpagesize()
	for name, damaged := range map[string][]byte{
		"empty":       {},
		"text":        []byte("not a database"),
		"cut short":   file[:header],
		"overwritten": append(file[:header:header], bytes.Repeat([]byte{0xff}, len(file)-header)...),
		"flipped":     bytes.ReplaceAll(file, []byte("precious"), []byte("previous")),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.WriteFile(filepath.Join(dir, fileName), damaged, 0o600))
			refused(t, dir, "state.db is corrupt")
			refused(t, dir, "state.db is corrupt") // and not busy
			logtest.Equal(t, bytes.Equal(fileBytes(t, dir), damaged), true)
		})
	}
}

// onSmallDisk runs the test again in a mount namespace of its own, on a small tmpfs.
func onSmallDisk(t *testing.T, test func(dir string)) {
	t.Parallel()
	if dir, is := inChild(); is {
		check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=512k"))
		test(dir)
		return
	}
	if os.Getuid() != 0 {
		t.Skip("needs root, to mount a tmpfs")
	}
	output, err := runInChild(t, t.TempDir(), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS})
	if os.IsPermission(err) {
		t.Skip("needs a mount namespace, to mount a tmpfs")
	} else if err != nil {
		t.Fatal(err, output)
	}
}

func TestAFullDiskFailsTheWriteAndChangesNothing(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		filler := filepath.Join(dir, "filler")
		fill := func() { logtest.Equal(t, os.WriteFile(filler, make([]byte, 1<<20), 0o600) != nil, true) }
		fill()
		m := start(t, dir)
		ann := m.Session("ann")
		ann.Lock("a").OK()
		m.Map("put", `,"value":0`).Fails(wire.Unavailable, "--data-dir", "no space")
		check(t, os.Remove(filler))
		m.Map("put", `,"value":1`).OK()

		fill()
		big := strings.Repeat("x", 150<<10)
		m.Map("put", `,"value":"`, big, `"`).Fails(wire.Unavailable, "--data-dir", "no space")
		logtest.Equal(t, m.Map("get").OK().JSON, `{"value":1,"version":1}`)
		ann.Begin("t")
		for i := range 150 {
			ann.Lock(fmt.Sprint(big[:1000], i)).OK()
		}
		ann.Tx("prepare", "t").Fails(wire.Unavailable, "no space")
		m.Lists()
		check(t, os.Remove(filler))
		ann.Tx("prepare", "t").OK()
		check(t, m.Close())

		m = start(t, dir)
		m.Lists("t:in-doubt")
		logtest.Equal(t, m.Map("get").OK().JSON, `{"value":1,"version":1}`)
	})
}

func TestAReadOnlyFolderIsStillRead(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		m := start(t, dir)
		ann := m.Session("ann")
		ann.Begin("t")
		ann.Lock("a").OK()
		ann.Tx("prepare", "t").OK()
		check(t, m.Close())
		check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

		bob := start(t, dir).Session("bob")
		bob.Lock("b").OK()
		bob.Tx("commit", "t").Fails(wire.Unavailable, "--data-dir", "read-only")
		bob.Lock("a", logtest.NoWait).Fails(wire.Locked)
	})
}
