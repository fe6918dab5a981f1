package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const appAccount = "54322" // has no entry in /etc/passwd

// asInit prepares a supervisor of script that is a container's first process.
// As by a runtime, it is given a session of its own.
func asInit(t *testing.T, spec spec, script string, setsidFlags ...string) *supervisor {
	t.Helper()
	needRoot(t)
	container := append([]string{needCommand(t, "unshare"), "--pid", "--kill-child", "--mount-proc", "setsid"}, setsidFlags...)
	spec.wrapper = append(container, spec.wrapper...)
	return asAppAccount(t, spec, script)
}

// asAppAccount prepares a supervisor of script on the host.
func asAppAccount(t *testing.T, spec spec, script string) *supervisor {
	t.Helper()
	needRoot(t)
	spec.program = binary // These tests are about what the kernel gives the app.
	spec.flags = append([]string{"--user", appAccount}, spec.flags...)
	spec.app = []string{"sh", "-ec", script}
	s := prepare(t, spec)
	s.cmd.Env = append(s.cmd.Env, "STAGE="+s.dir)
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return s
}

func (s *supervisor) outputOfApp() string {
	s.t.Helper()
	return strings.TrimSpace(s.launch().wantExit(0).stdout())
}

func ownerOf(t *testing.T, file *os.File) uint32 {
	t.Helper()
	info, err := file.Stat()
	must(t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func TestUserCanReopenItsPipes(t *testing.T) {
	long(t)
	ready := "ready: {exec: [sh, -ec, 'echo >/dev/stdout; echo >/dev/stderr; touch $STAGE/probed']}\n"
	s := asInit(t, spec{yaml: ready}, `cat /dev/stdin >/dev/stdout; echo two >/proc/self/fd/1; until [ -e $STAGE/probed ]; do sleep 0.05; done`)
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	s.cmd.Stdin, s.cmd.Stdout = strings.NewReader("one\n"), w
	s.launch()
	must(t, w.Close())
	s.wantExit(0)
	output, err := io.ReadAll(r)
	must(t, err)
	equal(t, "output", string(output), "one\ntwo\n")
	equal(t, "owner of the log file", ownerOf(t, s.cmd.Stderr.(*os.File)), 0)
}

func TestUserGetsAContainersTerminalButNotTheHosts(t *testing.T) {
	long(t)
	const reopen = `echo >/dev/stdin`
	for name, c := range map[string]struct {
		supervisor func(*testing.T) *supervisor
		owner      string
	}{
		"container": {func(t *testing.T) *supervisor { return asInit(t, spec{}, reopen, "--ctty") }, appAccount},
		"host": {func(t *testing.T) *supervisor {
			s := asAppAccount(t, spec{}, "true")
			s.cmd.SysProcAttr.Setctty = true
			return s
		}, "0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.supervisor(t)
			master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
			must(t, err)
			defer master.Close()
			must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
			number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
			must(t, err)
			terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
			must(t, err)
			defer terminal.Close()
			s.cmd.Stdin = terminal
			s.launch().wantExit(0)
			equal(t, "owner", fmt.Sprint(ownerOf(t, terminal)), c.owner)
		})
	}
}

func TestUserKeepsTheGroupsThatARuntimeGives(t *testing.T) {
	long(t)
	added := []string{needCommand(t, "setpriv"), "--groups", "0,2000"}
	const groups = `id -G`
	equal(t, "in a container", asInit(t, spec{wrapper: added}, groups).outputOfApp(), appAccount+" 0 2000")
	named := spec{wrapper: added, flags: []string{"--user", appAccount + ":77"}}
	equal(t, "with a group named", asInit(t, named, groups).outputOfApp(), "77 2000")
	equal(t, "on a host", asAppAccount(t, spec{wrapper: added}, groups).outputOfApp(), appAccount)
}

func TestUserKeepsAHomeThatWasSetForIt(t *testing.T) {
	long(t)
	needRoot(t)
	its, roots := tempDir(t), tempDir(t)
	uid, _ := strconv.Atoi(appAccount)
	must(t, os.Chown(its, uid, -1))
	for home, want := range map[string]string{its: its, roots: "/"} {
		equal(t, "HOME", asInit(t, spec{env: []string{"HOME=" + home}}, `echo $HOME`).outputOfApp(), want)
	}
}

func TestUserSkipsWhatItMayNotRunInPATH(t *testing.T) {
	long(t)
	private := tempDir(t)
	writeFile(t, private, "sh", "#!/bin/false\n")
	must(t, os.Chmod(private, 0o700))
	path := "PATH=" + private + string(filepath.ListSeparator) + os.Getenv("PATH")
	s := asInit(t, spec{env: []string{path}, yaml: "ready: {exec: [sh, -c, 'touch $STAGE/probed']}\n"},
		`until [ -e $STAGE/probed ]; do sleep 0.05; done; echo ran`)
	equal(t, "output", s.outputOfApp(), "ran")
}

func TestUserKeepsLowPortsAndNoOtherCapability(t *testing.T) {
	long(t)
	const caps = "+net_bind_service,+chown"
	ambient := []string{needCommand(t, "setpriv"), "--inh-caps", caps, "--ambient-caps", caps}
	activated := []string{"sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3</dev/null`, "sh"}
	for name, c := range map[string]struct {
		wrapper []string
		want    string
	}{
		"none":                  {nil, "0000000000000000"},
		"ambient":               {ambient, "0000000000000400"},
		"ambient, with sockets": {append(ambient[:5:5], activated...), "0000000000000400"},
	} {
		equal(t, name, asInit(t, spec{wrapper: c.wrapper}, `grep CapEff /proc/self/status`).outputOfApp(), "CapEff:\t"+c.want)
	}
}

func TestUserHasItsLimitsItsProcessesAndTheAPI(t *testing.T) {
	long(t)
	limits := []string{needCommand(t, "prlimit"), "--nofile=500:900"}
	s := asInit(t, spec{wrapper: limits}, `ulimit -Sn; ulimit -Hn; stat -c %u /proc/$$/environ; sleep 60 & kill $!; `+binary+` status >/dev/null`)
	equal(t, "output", s.outputOfApp(), "500\n900\n"+appAccount)
}
