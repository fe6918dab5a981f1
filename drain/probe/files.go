package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Files counts the regular files that match glob or lie beneath a folder that
// does. A pattern in exclude matches a file's or folder's name, or its path.
//
// The part of glob before its first wildcard must exist: a misspelt or
// unmounted folder must not look like an empty one.
func Files(glob string, exclude []string) (Counter, error) {
	for _, pattern := range append([]string{glob}, exclude...) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("%q is not a file pattern", pattern)
		}
	}
	glob = path.Clean(glob)
	base, pattern := doublestar.SplitPattern(glob)
	if !strings.ContainsAny(pattern, `*?[{\`) {
		base, pattern = path.Join(base, pattern), ""
	}
	return func(ctx context.Context) (int, error) {
		c := fileCount{ctx: ctx, base: base, exclude: exclude, seen: map[string]bool{}}
		if err := c.take(pattern); err != nil {
			return 0, fmt.Errorf("cannot count the files in %s: %w", glob, err)
		}
		return c.files, nil
	}, nil
}

// A fileCount is one count. It is also the view of base that the glob searches.
// Names are relative to base.
type fileCount struct {
	ctx     context.Context
	base    string
	exclude []string
	seen    map[string]bool
	files   int
}

func (c *fileCount) take(pattern string) error {
	info, err := os.Stat(c.base)
	switch {
	case err != nil:
		return err
	case pattern == "":
		return c.add(".")
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", c.base)
	}
	return doublestar.GlobWalk(c, pattern, func(name string, _ fs.DirEntry) error {
		return c.add(path.Clean(name))
	}, doublestar.WithFailOnIOErrors())
}

// add counts a file, or the files beneath a folder. The app removes both as it
// finishes work, so one that has vanished is no error.
func (c *fileCount) add(name string) error {
	if c.seen[name] || c.excludes(name) {
		return nil
	}
	c.seen[name] = true
	info, err := c.Stat(name)
	var entries []fs.DirEntry
	if err == nil && info.IsDir() {
		entries, err = c.ReadDir(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		c.files++
	}
	for _, entry := range entries {
		if err := c.add(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// excludes tests name and every folder between it and base.
func (c *fileCount) excludes(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		forms := [...]string{path.Base(name), name, path.Join(c.base, name)}
		for _, pattern := range c.exclude {
			for _, form := range forms {
				if doublestar.MatchUnvalidated(path.Clean(pattern), form) {
					return true
				}
			}
		}
	}
	return false
}

func (c *fileCount) Open(name string) (fs.File, error)     { return os.Open(path.Join(c.base, name)) }
func (c *fileCount) Stat(name string) (fs.FileInfo, error) { return os.Stat(path.Join(c.base, name)) }

// ReadDir hides what is excluded, so that it need not be readable.
func (c *fileCount) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path.Join(c.base, name))
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return c.excludes(path.Join(name, e.Name())) }), err
}
