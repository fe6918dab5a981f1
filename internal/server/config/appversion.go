package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

func (c *Cluster) completeVersion(appDir string) (err error) {
	if len(c.appFiles) == 0 {
		return nil
	}
	if c.AppVersion != "" {
		return errors.New("--app-version and --app-files exclude each other")
	}
	c.AppVersion, err = c.DigestIn(appDir)
	return err
}

// DigestIn is empty without --app-files. It goes by their names and contents, and not by
// their paths, so that servers agree wherever they have installed the app.
func (c *Cluster) DigestIn(folder string) (string, error) {
	var lines []string
	for _, pattern := range c.appFiles {
		path := pattern
		if !filepath.IsAbs(pattern) {
			path = filepath.Join(globEscaper.Replace(folder), pattern)
		}
		found, err := digestFiles(path)
		if err != nil {
			return "", fmt.Errorf("--app-files %s: %w", pattern, err)
		}
		lines = append(lines, found...)
	}
	if lines == nil {
		return "", nil
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n")))
	return "sha256:" + hex.EncodeToString(sum[:8]), nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

func digestFiles(pattern string) (lines []string, err error) {
	if info, err := os.Stat(pattern); err == nil && info.IsDir() {
		pattern = filepath.Join(pattern, "**")
	}
	paths, err := doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err == nil && len(paths) == 0 {
		err = errors.New("no file matches")
	}
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		lines = append(lines, fmt.Sprintf("%x %s", hash.Sum(nil), filepath.Base(path)))
	}
	return lines, nil
}
