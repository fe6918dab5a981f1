package locallog

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

func shrinksTo(m *logtest.Member, dir string, size int64) {
	m.Until("a smaller file", func() bool {
		info, err := os.Stat(filepath.Join(dir, fileName))
		return err == nil && info.Size() <= size
	})
}

func TestTheFileShrinksOnceTheMapsAreEmptied(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m := start(t, dir)
	m.Map("put", `,"value":"stays"`).OK()
	for i := range 12 {
		putKey(m, i, 1_000_000).OK()
	}
	for i := range 12 {
		m.Send("map/delete", `"map":"m","key":"%d"`, i).OK()
	}
	shrinksTo(m, dir, slack+512<<10)
	refused(t, dir, "another supervisor")
	check(t, m.Close())
	m = start(t, dir)
	logtest.Equal(t, string(m.Map("get").OK().Value), `"stays"`)
	logtest.Equal(t, putKey(m, 0, 1).OK().Version, 2)
}

func TestWritesGoOnWhileTheFileIsRewritten(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(5, 6))
	f := &folder{path: dir, flush: noFlush}
	check(t, f.establish())
	f.compactor.stop() // the test does its work
	var want model
	write := func(n int) {
		for range n {
			u := anyUpdate(random, 500_000)
			check(t, f.store(u))
			want = want.after(u)
		}
	}
	write(40)
	turns := 0
	f.flush = func(*os.File) error { // of the draft
		if f.mu.TryLock() {
			f.mu.Unlock()
			turns++
			write(10)
		}
		return nil
	}
	check(t, f.rewrite(t.Context()))
	check(t, f.close())
	logtest.Equal(t, turns > 1, true)
	logtest.Equal(t, want.equals(openFolder(t, dir)), true)
}

func TestOnAFullDiskAllCanBeFreedAndTheRoomIsUsedAgain(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		m := start(t, dir)
		ann := m.Session("ann")
		ann.Begin("t")
		ann.Tx("prepare", "t").OK()
		stored := 0
		for putKey(m, stored, 100).Err() == nil {
			stored++
		}
		logtest.Equal(t, stored > 1000, true)
		logtest.Equal(t, os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 1<<20), 0o600) != nil, true)
		ann.Tx("commit", "t").OK()
		for i := range stored {
			m.Send("map/delete", `"map":"m","key":"%d"`, i).OK()
		}
		for range 100 { // many times the disk
			putKey(m, 0, 30_000).OK()
		}
		check(t, m.Close())
		m = start(t, dir)
		m.Lists()
		m.Send("map/get", `"map":"m","key":"0"`).OK()
		m.Send("map/get", `"map":"m","key":"1"`).Fails(wire.NotFound)
	})
}

func TestAFileThatFilledTheDiskShrinks(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, "size=8m"))
		m := start(t, dir)
		for i := range 7 {
			putKey(m, i, 1_000_000).OK()
		}
		logtest.Equal(t, os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 8<<20), 0o600) != nil, true)
		for i := range 7 {
			m.Send("map/delete", `"map":"m","key":"%d"`, i).OK()
		}
		shrinksTo(m, dir, 2<<20)
	})
}

func TestFormat1OnAFullDiskIsReadAndConvertedLater(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		want, filler := writeFormat1(t, dir, rand.New(rand.NewPCG(7, 8))), filepath.Join(dir, "filler")
		logtest.Equal(t, os.WriteFile(filler, make([]byte, 1<<20), 0o600) != nil, true)
		m := start(t, dir)
		logtest.Equal(t, len(m.Said("left in-doubt")) > 0, true)
		m.Map("put", `,"value":1`).Fails(wire.Unavailable, "no space")
		check(t, os.Remove(filler))
		m.Map("put", `,"value":1`).OK()
		check(t, m.Close())
		f := openFolder(t, dir)
		logtest.Equal(t, f.data.header.Format, fileFormat)
		logtest.Equal(t, len(f.contents.values), len(want.values)+1)
	})
}
