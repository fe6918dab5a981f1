package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

func init() { register("directory", measureDirectory) }

// A directoryCluster is three nodes' directories, in this process, on one Redis.
type directoryCluster struct {
	nodes []*directory.Directory
	files []string
	redis *redis.Client
}

func measureDirectory(ctx context.Context, r *rig) (figures []figure, err error) {
	server, err := testredis.Start(testredis.Options{AppendOnly: true})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	c := &directoryCluster{redis: server.Client()}
	defer c.redis.Close()
	for i := range 3 {
		file := filepath.Join(r.dir, fmt.Sprintf("directory%d.xml", i))
		if err := os.WriteFile(file, directoryXML(0, 0), 0o600); err != nil {
			return nil, err
		}
		d, err := directory.Open(ctx, directory.Config{File: file, Redis: server.URL(), ForceLoad: i == 0, Mirror: true})
		if err != nil {
			return nil, err
		}
		defer d.Close(ctx)
		c.nodes, c.files = append(c.nodes, d), append(c.files, file)
	}
	for _, size := range []int{1000, 10_000, 100_000} {
		imports, err1 := c.imports(ctx, size)
		changes, err2 := c.changes(ctx, size)
		if err := errors.Join(err1, err2); err != nil {
			return figures, err
		}
		figures = append(append(figures, imports...), changes...)
	}
	return figures, nil
}

// directoryXML has size nodes, in containers of 99.
func directoryXML(size, value int) []byte {
	xml := []byte("<directory>\n")
	for group := range size / 100 {
		xml = fmt.Appendf(xml, "<node class=\"container\" name=\"group%d\">\n", group)
		for i := range 99 {
			xml = fmt.Appendf(xml, "<node class=\"string\" name=\"setting%d\"><node-attribute name=\"value\" value=\"value %d\"/></node>\n", i, value)
		}
		xml = append(xml, "</node>\n"...)
	}
	return append(xml, "</directory>\n"...)
}

func (c *directoryCluster) imports(ctx context.Context, size int) ([]figure, error) {
	took := figure{what: fmt.Sprintf("%d nodes: import", size), unit: "s", target: "5"}
	spread := figure{what: fmt.Sprintf("%d nodes: import on every disk", size), unit: "s"}
	for i := range 5 {
		xml := directoryXML(size, i)
		began := time.Now()
		if _, err := c.nodes[0].Import(ctx, bytes.NewReader(xml), true); err != nil {
			return nil, err
		}
		took.samples = append(took.samples, time.Since(began).Seconds())
		if err := c.awaitDisks(ctx); err != nil {
			return nil, err
		}
		spread.samples = append(spread.samples, time.Since(began).Seconds())
	}
	return []figure{took, spread}, nil
}

func (c *directoryCluster) changes(ctx context.Context, size int) ([]figure, error) {
	spread := figure{what: fmt.Sprintf("%d nodes: change on every disk", size), unit: "ms", target: "100"}
	cost := figure{what: fmt.Sprintf("%d nodes: its time in Redis", size), unit: "µs", target: "flat"}
	for i := range 31 {
		if err := c.redis.ConfigResetStat(ctx).Err(); err != nil {
			return nil, err
		}
		began := time.Now()
		if _, err := c.nodes[0].Do(ctx, "directory/set", fmt.Appendf(nil, `{"path":"/group0/setting0","value":%d}`, i)); err != nil {
			return nil, err
		} else if err := c.awaitDisks(ctx); err != nil {
			return nil, err
		}
		spread.samples = append(spread.samples, milliseconds(time.Since(began)))
		stats := c.redis.InfoMap(ctx, "commandstats")
		var calls, micros float64
		if _, err := fmt.Sscanf(stats.Item("Commandstats", "cmdstat_evalsha"), "calls=%g,usec=%g", &calls, &micros); err != nil {
			return nil, errors.Join(stats.Err(), err)
		}
		cost.samples = append(cost.samples, micros)
	}
	return []figure{spread, cost}, nil
}

// awaitDisks returns when every file begins with the first node's version.
func (c *directoryCluster) awaitDisks(ctx context.Context) error {
	want := []byte(`<directory version="` + strconv.FormatUint(c.nodes[0].Version(), 10) + `">`)
	for _, path := range c.files {
		for start := make([]byte, len(want)); !bytes.Equal(start, want); time.Sleep(200 * time.Microsecond) {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			_, err = file.Read(start)
			if err := errors.Join(err, file.Close(), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}
