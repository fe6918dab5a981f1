package supervise

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// killByCgroup kills processes whatever their account, if our cgroup (v2) is
// delegated to us. They are moved to a cgroup of their own only now: an app that
// lived in one would not find its memory and CPU limits there, and a JVM sizes
// itself by those. The caller learns of a failure by seeing them live on.
func killByCgroup(procs []proc) {
	dir := killCgroup()
	if dir == "" {
		return
	}
	_ = os.Mkdir(dir, 0o755)
	for _, p := range procs {
		if now, err := readProc(p.pid); err == nil && now.identity == p.identity {
			_ = os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(p.pid)), 0)
		}
	}
	_ = os.WriteFile(filepath.Join(dir, "cgroup.kill"), []byte("1"), 0)
}

// removeKillCgroup does nothing while a process is left in it.
func removeKillCgroup() {
	if dir := killCgroup(); dir != "" {
		_ = unix.Rmdir(dir)
	}
}

func killCgroup() string {
	own := delegatedCgroup()
	if own == "" {
		return ""
	}
	return filepath.Join(own, "fwd-kill-"+strconv.Itoa(os.Getpid()))
}

// cgroupReaches reports whether killByCgroup can be expected to work. A login
// through PAM may have moved a process out of our cgroup.
func cgroupReaches(procs []proc) bool {
	own := strings.TrimSuffix(cgroupOf("self"), "/") + "/"
	return delegatedCgroup() != "" && !slices.ContainsFunc(procs, func(p proc) bool {
		return !strings.HasPrefix(cgroupOf(strconv.Itoa(p.pid))+"/", own)
	})
}

// delegatedCgroup returns our cgroup's folder, or "" unless we may make cgroups
// in it, move processes to them and kill those, which takes Linux 5.14.
func delegatedCgroup() string {
	own := cgroupOf("self")
	if own == "" {
		return ""
	}
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		dir := filepath.Join(mount, own)
		if unix.Access(dir+"/cgroup.kill", unix.F_OK) == nil && unix.Access(dir, unix.W_OK) == nil && unix.Access(dir+"/cgroup.procs", unix.W_OK) == nil {
			return dir
		}
	}
	return ""
}

// cgroupOf returns a process's path in the v2 hierarchy, or "".
func cgroupOf(pid string) string {
	text, _ := os.ReadFile("/proc/" + pid + "/cgroup")
	for line := range strings.Lines(string(text)) {
		if path, ok := strings.CutPrefix(line, "0::"); ok {
			return strings.TrimSuffix(path, "\n")
		}
	}
	return ""
}
