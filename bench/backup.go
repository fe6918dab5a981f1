package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

func init() { registerOnEachLog("backup", measureBackup) }

// measureBackup restores into the same members, once it has emptied them.
func measureBackup(ctx context.Context, c cluster) ([]figure, error) {
	const keys = largeMap / largeValue
	m := c[0]
	run := func(command string) func() error {
		return func() error {
			out, err := exec.CommandContext(ctx, m.binary, command, "--socket", filepath.Join(m.dir, "api.sock"), m.dir+".backup").CombinedOutput()
			if err != nil {
				return fmt.Errorf("%s: %w: %s", command, err, out)
			}
			return nil
		}
	}
	if err := m.writeValues(ctx, keys, keys); err != nil {
		return nil, err
	}
	syscall.Sync() // or the backup would be blamed for flushing what the filling wrote
	figures, err := c.pauseFigures(ctx, "a backup of 256 MiB", "250", run("backup"))
	for key := 0; key < keys && err == nil; key++ {
		err = m.request(ctx, "map/delete", map[string]string{"map": "large", "key": fmt.Sprint(key)}, io.Discard)
	}
	if err != nil {
		return figures, err
	}
	began := time.Now()
	err = run("restore")()
	return append(figures, figure{"its restore", []float64{time.Since(began).Seconds()}, "s", ""}), err
}
