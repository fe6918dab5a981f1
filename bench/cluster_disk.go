package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testdisk"
)

func init() {
	register("cluster-disk-stalled", withCluster(func(ctx context.Context, c cluster) ([]figure, error) {
		return measureDiskTrouble(ctx, c, 12*time.Second, (*testdisk.Disk).Freeze, (*testdisk.Disk).Thaw)
	}))
	register("cluster-disk-full", withCluster(func(ctx context.Context, c cluster) ([]figure, error) {
		return measureDiskTrouble(ctx, c, 8*time.Second, (*testdisk.Disk).Fill, (*testdisk.Disk).Free)
	}))
}

// measureDiskTrouble gives each member a disk of its own, which takes root, and
// spoils the leader's while the other members lock.
func measureDiskTrouble(ctx context.Context, c cluster, length time.Duration, spoil, mend func(*testdisk.Disk) error) (_ []figure, err error) {
	disks := map[*member]*testdisk.Disk{}
	for _, m := range c {
		disk, err := testdisk.New(256 << 20)
		if err != nil {
			return nil, err
		}
		defer disk.Close()
		disks[m] = disk
		if err := errors.Join(os.MkdirAll(m.dir, 0o700), os.Symlink(disk.Path(), filepath.Join(m.dir, "data"))); err != nil {
			return nil, err
		}
	}
	var pauses, handOvers []float64
	for range 3 {
		if c, err = c.whole(ctx); err != nil {
			return nil, err
		}
		disk, before := disks[c[0]], c.timesLogged("giving up the lead")
		pause, err := c[1:].longestPause(ctx, func() error {
			err := spoil(disk)
			time.Sleep(length)
			return err
		})
		if err := errors.Join(err, mend(disk)); err != nil {
			return nil, err
		}
		pauses = append(pauses, milliseconds(pause))
		handOvers = append(handOvers, float64(c.timesLogged("giving up the lead")-before))
		time.Sleep(3 * time.Second) // for the member to catch up
	}
	return []figure{{"slowest acquire and release", pauses, "ms", "3000"}, {"hand-overs", handOvers, "", "1"}}, nil
}

func (c cluster) timesLogged(text string) (times int) {
	for _, m := range c {
		log, _ := os.ReadFile(m.dir + ".log") // One that has none has not said it.
		times += strings.Count(string(log), text)
	}
	return times
}
