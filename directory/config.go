package directory

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/redisstore"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	defaultLease  = 10 * time.Second
	shortestLease = 10 * time.Millisecond
)

// Config says where the directory lives. Its functions and Log may be nil.
type Config struct {
	// File is directory.xml. With Redis it is this node's copy, and may be empty for none.
	File string
	// Redis is a URL as go-redis reads it, or empty if File is the directory.
	Redis string
	// ForceLoad lets this node write File into Redis, unless that has a higher version.
	ForceLoad bool
	// Mirror lets File be written. Without it and without Redis, the directory is read-only.
	Mirror bool
	// Cluster and Member are the cluster's name and this node's.
	Cluster, Member string
	// Lease is how long the locks of a dead node last. Zero means 10 s.
	Lease time.Duration
	// SessionEnded returns a channel that is closed when an API session ends, or
	// an error if there is no such session.
	SessionEnded func(id string) (<-chan struct{}, error)
	// Publish sends the app an event. It must not block or call the Directory.
	Publish func(event string, data any)
	// Waiting is told what Open waits for, in words that follow "waiting for".
	Waiting func(why string)
	Log     *slog.Logger
}

// Validate checks the settings and the file, and opens no connection. With
// Redis, the file need not exist yet.
func (c Config) Validate() error {
	if err := c.check(); err != nil {
		return err
	}
	file := &disk.File{Path: c.File}
	load := (*disk.File).Load
	if c.Redis != "" {
		if _, err := redisstore.ParseURL(c.Redis); err != nil {
			return err
		}
		load = redisstore.LoadCopy
	}
	t, _, err := load(file)
	if t != nil && t.Foreign() {
		if _, err := ReadBootstrap(c.File); err == nil {
			return fmt.Errorf("%s is a bootstrap file, not a directory: give it as --bootstrap", c.File)
		}
	}
	return err
}

func (c Config) check() error {
	switch {
	case c.ForceLoad && (c.File == "" || c.Redis == ""):
		return errors.New("--force-load writes a file into Redis, so it needs both --directory and --redis")
	case c.File == "" && c.Redis == "":
		return errors.New("a directory needs --directory, --redis or --bootstrap")
	case c.Lease != 0 && c.Lease < shortestLease:
		return fmt.Errorf("the lease of directory locks must be at least %s", shortestLease)
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Lease = cmp.Or(c.Lease, defaultLease)
	if c.SessionEnded == nil {
		c.SessionEnded = func(id string) (<-chan struct{}, error) {
			return nil, wire.Errorf(wire.NotFound, "there is no session %q", id)
		}
	}
	if c.Publish == nil {
		c.Publish = func(string, any) {}
	}
	if c.Waiting == nil {
		c.Waiting = func(string) {}
	}
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return c
}

// ReadSettings returns a function like [Directory.Setting] for a file alone.
func ReadSettings(file string) (func(server, path string) (value, where string, ok bool), error) {
	t, _, err := (&disk.File{Path: file}).Load()
	if err != nil {
		return nil, err
	}
	return t.Setting, nil
}
