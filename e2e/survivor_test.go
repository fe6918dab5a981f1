package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const serviceAccount, clientAccount = 54320, 54321

var hurried = []string{"--timeout", "200ms", "--kill-after", "100ms"}

// setUIDApp is a copy of the test app whose "spawn" moves to another account.
func setUIDApp(t *testing.T) string {
	t.Helper()
	needRoot(t)
	path := filepath.Join(tempDir(t), "spawner")
	// Not written by us: a fork meanwhile would make the file busy.
	newProcess(t, nil, "install", "-o", strconv.Itoa(clientAccount), "-m", "4755", testApp, path).launch().wantExit(0)
	return path
}

// withSpawner is the test app with a child, "client", of another account, which
// starts once "spawn" is released.
func withSpawner(t *testing.T, appFlags ...string) []string {
	t.Helper()
	const script = `("$1" hold spawn; exec "$0" spawn -name client) & exec "$@"`
	return append([]string{"/bin/sh", "-c", script, setUIDApp(t)}, serve(appFlags...)...)
}

// startUnprivileged runs a supervisor that is not root, in cgroup if that is given.
func startUnprivileged(t *testing.T, spec spec, cgroup string) *supervisor {
	t.Helper()
	s := prepare(t, spec)
	must(t, os.Chown(s.home, serviceAccount, serviceAccount))
	s.cmd.Dir = s.home
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: serviceAccount, Gid: serviceAccount}}
	if cgroup != "" {
		dir, err := os.Open(cgroup)
		must(t, err)
		defer dir.Close()
		s.cmd.SysProcAttr.UseCgroupFD, s.cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	}
	s.launch()
	s.waitState("running")
	s.waitNoted("app started")
	return s
}

func (s *supervisor) spawnClient() (pid int, name string) {
	s.t.Helper()
	s.release("spawn")
	pid = s.pidOf("client")
	return pid, fmt.Sprintf("spawner (pid %d)", pid)
}

// newCgroup makes a cgroup that has the given file, under the first mount that allows it.
func newCgroup(t *testing.T, file string, mounts ...string) string {
	t.Helper()
	needRoot(t)
	for _, mount := range mounts {
		if unix.Access(filepath.Join(mount, "cgroup.procs"), unix.W_OK) != nil {
			continue
		}
		dir, err := os.MkdirTemp(mount, "e2e")
		must(t, err)
		t.Cleanup(func() {
			eventually(t, "the cgroup to be left empty", func() bool { return unix.Rmdir(dir) == nil })
		})
		if unix.Access(filepath.Join(dir, file), unix.F_OK) == nil {
			return dir
		}
	}
	t.Skip("needs a cgroup with " + file)
	return ""
}

// delegatedCgroup is what systemd gives a unit with Delegate=yes.
func delegatedCgroup(t *testing.T) string {
	t.Helper()
	dir := newCgroup(t, "cgroup.kill", "/sys/fs/cgroup", "/sys/fs/cgroup/unified")
	for _, name := range []string{".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"} {
		must(t, os.Chown(filepath.Join(dir, name), serviceAccount, serviceAccount))
	}
	return dir
}

func (s *supervisor) wantSurvivor(name string) {
	s.t.Helper()
	s.wantExit(124)
	contains(s.t, "log", s.stderr(), name+" outlasted SIGKILL")
	var named []string
	for _, work := range s.report().Abandoned {
		named = append(named, work.Kind+" "+work.ID)
	}
	equal(s.t, "abandoned", named, []string{"survivor " + name})
}

func TestStopNamesAProcessOfAnotherAccount(t *testing.T) {
	long(t)
	for name, end := range map[string]func(*supervisor){
		"asked for":     func(s *supervisor) { s.signal(syscall.SIGTERM) },
		"the app exits": func(s *supervisor) { s.release("app-exit") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startUnprivileged(t, spec{app: withSpawner(t), flags: hurried}, "")
			_, client := s.spawnClient()
			end(s)
			s.wantSurvivor(client)
			contains(t, "log", s.stderr(), client+" runs under another account")
		})
	}
}

func TestStopEndsThoughTheAppItselfIsAnotherAccounts(t *testing.T) {
	long(t)
	s := startUnprivileged(t, spec{app: []string{setUIDApp(t), "spawn"}, flags: hurried}, "")
	s.signal(syscall.SIGTERM)
	s.wantSurvivor(fmt.Sprintf("spawner (pid %d)", s.pidOf("app")))
}

func TestStopNamesAProcessAsleepInTheKernel(t *testing.T) {
	long(t)
	// The first version of the freezer holds even SIGKILL back.
	freezer := newCgroup(t, "freezer.state", "/sys/fs/cgroup/freezer")
	s := start(t, spec{flags: hurried})
	app := s.pidOf("app")
	writeFile(t, freezer, "cgroup.procs", strconv.Itoa(app))
	writeFile(t, freezer, "freezer.state", "FROZEN")
	defer writeFile(t, freezer, "freezer.state", "THAWED")
	eventually(t, "the freeze", func() bool { return readFile(t, freezer+"/freezer.state") == "FROZEN\n" })
	s.signal(syscall.SIGTERM)
	s.wantSurvivor(fmt.Sprintf("testapp (pid %d)", app))
}

func TestDelegatedCgroupKillsAProcessOfAnotherAccount(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		signal syscall.Signal
		code   int
	}{"stop": {syscall.SIGTERM, 124}, "the supervisor's death": {syscall.SIGKILL, -1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startUnprivileged(t, spec{app: withSpawner(t), flags: hurried}, delegatedCgroup(t))
			client, _ := s.spawnClient()
			s.signal(c.signal)
			s.wantExit(c.code)
			eventually(t, "the client to die", func() bool { return !alive(client) })
		})
	}
}

func standbyFlags(t *testing.T) []string {
	t.Helper()
	dir := tempDir(t)
	must(t, os.Chmod(dir, fs.ModePerm))
	return slices.Concat(hurried, []string{"--standby-file", filepath.Join(dir, "lock"), "--lease", "4s"})
}

func TestFencingWithAProcessOfAnotherAccount(t *testing.T) {
	long(t)
	t.Run("no cgroup", func(t *testing.T) {
		t.Parallel()
		s := startUnprivileged(t, spec{app: withSpawner(t), flags: standbyFlags(t)}, "")
		_, client := s.spawnClient()
		s.waitLog(client + " runs under another account, so neither a stop nor fencing can end it")
		app := s.pidOf("app")
		s.signal(syscall.SIGSTOP)
		eventually(t, "the app to die", func() bool { return !alive(app) })
		s.signal(syscall.SIGCONT)
		contains(t, "log", s.wantExit(123).stderr(), client+" outlasted SIGKILL")
	})
	t.Run("delegated cgroup", func(t *testing.T) {
		t.Parallel()
		s := startUnprivileged(t, spec{app: withSpawner(t), flags: standbyFlags(t)}, delegatedCgroup(t))
		pid, client := s.spawnClient()
		s.waitLog(client + " runs under another account, so it gets no stop signal")
		s.signal(syscall.SIGSTOP)
		eventually(t, "the client to die", func() bool { return !alive(pid) })
		s.signal(syscall.SIGCONT)
		s.wantExit(123)
	})
}

func TestRestartStartsNoAppBesideASurvivor(t *testing.T) {
	long(t)
	t.Run("it dies", func(t *testing.T) {
		t.Parallel()
		s := startUnprivileged(t, spec{app: withSpawner(t), flags: hurried}, "")
		pid, client := s.spawnClient()
		restart := s.cli("restart")
		s.waitStatus("the wait for the survivor", func(got status) bool {
			return got.State == "starting" && strings.Contains(got.WaitingFor.Text, client)
		})
		equal(t, "apps started", s.timesNoted("app started"), 1)
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		restart.wantExit(124)
		eventually(t, "the new app", func() bool { return s.timesNoted("app started") == 2 })
	})
	t.Run("it stays after a crash", func(t *testing.T) {
		t.Parallel()
		flags := slices.Concat(hurried, []string{"--restart", "on-failure", "--start-timeout", "1s"})
		s := startUnprivileged(t, spec{app: withSpawner(t, "-exit", "7"), flags: flags}, "")
		_, client := s.spawnClient()
		s.release("app-exit")
		s.wantSurvivor(client)
		contains(t, "log", s.stderr(), "restarting")
		equal(t, "apps started", s.timesNoted("app started"), 1)
	})
}

func TestBackupWaitsForASurvivor(t *testing.T) {
	long(t)
	flags := standbyFlags(t)
	live := startUnprivileged(t, spec{app: withSpawner(t), flags: flags}, "")
	pid, client := live.spawnClient()
	live.signal(syscall.SIGTERM)
	live.wantSurvivor(client)

	backup := prepare(t, spec{flags: flags})
	backup.launch().waitLog("waiting for the lock on")
	backup.wantJournal()
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	backup.waitNoted("app started")
}

func TestHookOfAnotherAccount(t *testing.T) {
	long(t)
	timeOut := func(t *testing.T, cgroup string) (s *supervisor, hook int) {
		yaml := "hooks:\n  - name: a\n    suspend: {exec: [" + setUIDApp(t) + ", spawn, -name, hook]}\n"
		s = startUnprivileged(t, spec{yaml: yaml}, cgroup)
		s.signal(syscall.SIGTERM)
		hook = s.pidOf("hook")
		s.cli("stop", "--timeout", "0").wantExit(124)
		equal(t, "result of the hook", s.report().hook("a").Result, "timeout")
		return s, hook
	}
	t.Run("is named", func(t *testing.T) {
		t.Parallel()
		s, hook := timeOut(t, "")
		named := fmt.Sprintf("spawner (pid %d) outlasted SIGKILL", hook)
		contains(t, "log", s.stderr(), named)
		contains(t, "report", readFile(t, filepath.Join(s.home, "report.json")), named)
	})
	t.Run("is killed through a delegated cgroup", func(t *testing.T) {
		t.Parallel()
		_, hook := timeOut(t, delegatedCgroup(t))
		equal(t, "hook alive", alive(hook), false)
	})
}

func TestProbesThatCannotBeKilledDoNotPileUp(t *testing.T) {
	long(t)
	yaml := "hooks:\n  - name: a\n    wait: {exec: [" + setUIDApp(t) + ", spawn, -name, probe], timeout: 3s}\n"
	s := startUnprivileged(t, spec{yaml: yaml}, "")
	s.signal(syscall.SIGTERM)
	named := fmt.Sprintf("again: spawner (pid %d) outlasted SIGKILL", s.pidOf("probe"))
	s.waitStatus("a poll to be refused", func(got status) bool { return strings.Contains(got.WaitingFor.Text, named) })
	equal(t, "probes started", s.timesNoted("probe started"), 1)
}

// hangOpens makes others wait for the file, as they would on a dead mount, by a
// lease on it. isAwaited tells whether anyone does.
func hangOpens(t *testing.T, path string) (isAwaited func() bool) {
	t.Helper()
	file := ok(os.Open(path))(t)
	t.Cleanup(func() { _ = file.Close() })
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		t.Skip("needs file leases: ", err)
	}
	return func() bool {
		lease, err := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0)
		return err == nil && lease != unix.F_WRLCK
	}
}

// copyOf is not written by us: a fork meanwhile would make the file busy.
func copyOf(t *testing.T, path string) string {
	t.Helper()
	copied := filepath.Join(tempDir(t), filepath.Base(path))
	newProcess(t, nil, "cp", path, copied).launch().wantExit(0)
	return copied
}

func TestStopEndsThoughTheAppsExecHangs(t *testing.T) {
	long(t)
	app := copyOf(t, testApp)
	isAwaited := hangOpens(t, app)
	s := prepare(t, spec{app: []string{app, "serve"}, flags: hurried})
	s.launch().await("the exec", isAwaited)
	equal(t, "state", s.status().State, "starting")
	s.signal(syscall.SIGTERM)
	contains(t, "log", s.wantExit(124).stderr(), app+" was being executed")
}

func TestStopEndsThoughAFileNeverOpens(t *testing.T) {
	long(t)
	for name, flags := range map[string][]string{"at once": nil, "behind a wait": {"--standby-file", filepath.Join(tempDir(t), "standby")}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hung := copyOf(t, writeFile(t, tempDir(t), "state.db", "data"))
			isAwaited := hangOpens(t, hung)
			s := prepare(t, spec{flags: slices.Concat(hurried, flags, []string{"--data-dir", filepath.Dir(hung)})})
			s.launch().await("the file to be opened", isAwaited)
			s.signal(syscall.SIGTERM)
			s.wantExit(124)
			s.wantJournal()
		})
	}
}

func TestSurvivorKeepsItsLocksUntilTheLeaseEnds(t *testing.T) {
	c := newCluster(t)
	locator := c.locator("locator", "--weight=100", fmt.Sprint("--peer-user=", serviceAccount))
	c.found(locator)
	s := startUnprivileged(t, spec{app: withSpawner(t), flags: append([]string{"--name", "s", "--locators", locator.bind, "--lease=2m"}, hurried...)}, "")
	s.call("lock/acquire", object{"session": s.openSession(), "key": "k"})
	_, name := s.spawnClient()
	s.signal(syscall.SIGTERM)
	s.wantSurvivor(name)
	wantRefusal(t, locator.post("lock/acquire", object{"session": locator.openSession(), "key": "k", "wait": 0}), http.StatusConflict, "locked")
}
