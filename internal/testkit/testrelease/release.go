// Package testrelease builds the last release from the repository's history, for
// tests of upgrades.
package testrelease

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Commit is the release.
const Commit = "fb544bc"

// The flags are the Makefile's, so that the dependencies are not compiled again.
const script = `git -C "$(git rev-parse --show-toplevel)" archive "$0" | tar -x -C "$1"
CGO_ENABLED=0 go build -C "$1" -buildvcs=false -trimpath -tags urfave_cli_no_docs -ldflags "-s -w -X main.version=$0" -o "$2" ./cmd/fwdsupervisor`

// Build puts the release's binary into dir, and returns its path. The working
// folder must be in a clone that has its history.
func Build(dir string) (path string, err error) {
	source, err := os.MkdirTemp("", "release")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	if path, err = filepath.Abs(filepath.Join(dir, "fwdsupervisor-"+Commit)); err != nil {
		return "", err
	}
	if out, err := exec.Command("bash", "-eo", "pipefail", "-c", script, Commit, source, path).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the release %s: %w\n%s", Commit, err, out)
	}
	return path, nil
}
