// Package e2e tests the fwdsupervisor binary from outside, through its public contract.
package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	binDir  string // readable by every user
	binary  string // fwdsupervisor as it is shipped
	testApp string // the static binary of ./testapp
	// raceBinary has the race detector if the tests do. It runs supervisors and
	// lock commands, except in tests of many rounds: it costs five times as much.
	raceBinary string
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so run more of them at once than there are cores.
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	err := buildBinaries()
	if err == nil {
		m.Run()
	}
	_ = os.RemoveAll(binDir)
	if server := sharedPostgres.server; server != nil {
		err = server.Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func buildBinaries() (err error) {
	if binDir, err = os.MkdirTemp("", "e2e-bin"); err != nil {
		return err
	}
	var builds sync.WaitGroup
	var appErr, staticErr, raceErr error
	builds.Go(func() { testApp, appErr = build("testapp", "./testapp", false) })
	builds.Go(func() { binary, staticErr = build("fwdsupervisor", "../cmd/fwdsupervisor", false) })
	if raceEnabled() {
		raceBinary, raceErr = build("race/fwdsupervisor", "../cmd/fwdsupervisor", true)
	}
	builds.Wait()
	raceBinary = cmp.Or(raceBinary, binary)
	return errors.Join(appErr, staticErr, raceErr, os.Chmod(binDir, 0o755))
}

// build makes a static binary, unless it is to have the race detector.
func build(name, pkg string, race bool) (string, error) {
	path := filepath.Join(binDir, name)
	cmd := exec.Command("go", "build", "-buildvcs=false", "-race", "-tags=urfave_cli_no_docs", "-ldflags=-w", "-o", path, pkg)
	if !race {
		// As the Makefile builds, so that they share their cache.
		cmd = exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", path, pkg)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// listSources makes go test's cache depend on every source folder. These tests
// import none, so a cached pass would otherwise outlive a change. It only
// counts when it is called from a test.
var listSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "target") {
			return fs.SkipDir
		}
		return nil
	})
})

// long marks a parallel test that -short leaves out.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("not a short test")
	}
	t.Parallel()
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		missing(t, "root")
	}
}

// needCommand returns the path of a program, given by name or by path.
func needCommand(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

// missing skips the test, except in CI, where a skip would go unnoticed.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" && !testing.Short() {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}
