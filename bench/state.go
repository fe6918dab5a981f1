package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
)

func init() {
	registerOnEachLog("state-maps", measureLargeMap)
	registerOnEachLog("state-locks", measureListings)
}

const (
	largeValue = 100_000
	largeMap   = 256 << 20
)

// measureLargeMap writes the map twice, so that snapshots are taken at its full size.
func measureLargeMap(ctx context.Context, c cluster) (figures []figure, err error) {
	const keys = largeMap / largeValue
	for _, what := range []string{"filling 256 MiB", "overwriting it"} {
		pause, err := c.pauseFigures(ctx, what, "250", func() error { return c[0].writeValues(ctx, keys, keys) })
		if figures = append(figures, pause...); err != nil {
			return figures, err
		}
	}
	if len(c) > 1 {
		late, err := c[0].sibling()
		if err != nil {
			return figures, err
		}
		defer late.kill()
		pause, err := c.pauseFigures(ctx, "a new member's start", "250", func() error {
			return errors.Join(cluster{late}.runApps(ctx), late.request(ctx, "map/get", map[string]string{"map": "large", "key": strconv.Itoa(keys - 1)}, io.Discard))
		})
		if figures, c = append(figures, pause...), append(c, late); err != nil {
			return figures, err
		}
	}
	peak, err := c.peakMemory()
	return append(figures, figure{"highest peak of memory, to the data", []float64{peak / largeMap}, "x", "3"}), err
}

// sibling describes another member of m's cluster.
func (m *member) sibling() (*member, error) {
	late := &member{rig: rig{m.binary, m.dir + "-late"}, name: "late", flags: slices.Clone(m.flags)}
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	for flag, value := range map[string]string{"--name": late.name, "--bind": addresses[0], "--peer-bind": addresses[1]} {
		if i := slices.Index(late.flags, flag); i >= 0 {
			late.flags[i+1] = value
		}
	}
	return late, nil
}

func (c cluster) peakMemory() (highest float64, err error) {
	for _, m := range c {
		peak, err := sum(fmt.Sprintf("/proc/%d/status", m.cmd.Process.Pid), peakKiB)
		if err != nil {
			return 0, err
		}
		highest = max(highest, peak*1024)
	}
	return highest, nil
}

// writeValues puts n values that do not compress, over so many keys.
func (m *member) writeValues(ctx context.Context, n, keys int) error {
	const writers = 4
	c, err := m.dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	outcomes := make(chan error, writers)
	for first := range writers {
		go func() {
			var err error
			random := make([]byte, largeValue/4*3)
			for i := first; i < n && err == nil; i += writers {
				_, _ = rand.Read(random) // never fails
				_, err = c.Map("large").Put(ctx, strconv.Itoa(i%keys), base64.StdEncoding.EncodeToString(random))
			}
			outcomes <- err
		}()
	}
	for range writers {
		err = errors.Join(err, <-outcomes)
	}
	return err
}

func measureListings(ctx context.Context, c cluster) (figures []figure, err error) {
	m, held := c[0], 0
	measure := func(what string, load func() error) {
		if err == nil {
			var pause []figure
			pause, err = c.pauseFigures(ctx, what, "100", load)
			figures = append(figures, pause...)
		}
	}
	for _, locks := range []int{400_000, 999_000} { // which leaves room for the probes
		for ; held < locks && err == nil; held += 1000 {
			err = m.holdBatch(ctx, held, 1000)
		}
		measure(fmt.Sprint("meta/lock of ", locks), func() error { return m.request(ctx, "meta/lock", nil, io.Discard) })
	}
	measure("lock/list", func() error { return m.request(ctx, "lock/list", struct{}{}, io.Discard) })
	measure("all of lock/list by pages", func() error { return m.walkLocks(ctx, held) })
	measure("150 MB of log, with snapshots", func() error { return m.writeValues(ctx, 1500, 1) })
	if err != nil {
		return figures, err
	}
	peak, err := c.peakMemory()
	return append(figures, figure{"highest peak of memory", []float64{peak / (1 << 20)}, "MiB", ""}), err
}

// holdBatch has a new session take n keys, which follow no order.
func (m *member) holdBatch(ctx context.Context, first, n int) error {
	var reply bytes.Buffer
	var opened struct{ Session string }
	if err := errors.Join(m.request(ctx, "session/open", struct{}{}, &reply), json.Unmarshal(reply.Bytes(), &opened)); err != nil {
		return err
	}
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("customer/%015d", uint32(first+i)*2654435761)
	}
	return m.request(ctx, "lock/acquire", map[string]any{"session": opened.Session, "keys": keys, "table": "customer"}, io.Discard)
}

func (m *member) walkLocks(ctx context.Context, want int) error {
	for cursor, seen := "", 0; ; {
		var reply bytes.Buffer
		var page struct {
			Locks []struct{}
			Next  string
		}
		err := m.request(ctx, "lock/list", map[string]any{"prefix": "customer/", "cursor": cursor}, &reply)
		if err := errors.Join(err, json.Unmarshal(reply.Bytes(), &page)); err != nil {
			return err
		}
		if cursor, seen = page.Next, seen+len(page.Locks); cursor == "" && seen != want {
			return fmt.Errorf("the pages have %d locks, not %d", seen, want)
		} else if cursor == "" {
			return nil
		}
	}
}

// request posts params, or with none gets the route.
func (m *member) request(ctx context.Context, route string, params any, reply io.Writer) error {
	method, body := http.MethodGet, []byte(nil)
	if params != nil {
		method = http.MethodPost
		body, _ = json.Marshal(params) // texts always encode
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost/v1/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(m.dir, "api.sock"))
	}}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", route, refusal)
	}
	_, err = io.Copy(reply, response.Body)
	return err
}
