package supervise

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file gives a User what a container runtime would have given it, had that
// started the app under the account itself.

// inContainer reports whether a runtime started us: as PID 1, or in the session
// that it made for an init or an entrypoint script. A host's services and logins
// have sessions of their own.
func inContainer() bool {
	session, _ := unix.Getsid(0)
	return os.Getpid() == 1 || session == 1
}

// addedGroups are those of --group-add, fsGroup and supplementalGroups: ours,
// less what comes with our own account.
func addedGroups() (added []uint32) {
	if !inContainer() {
		return nil
	}
	var own []string
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		own, _ = account.GroupIds()
	}
	groups, _ := os.Getgroups()
	for _, gid := range groups {
		if gid != os.Getegid() && !slices.Contains(own, strconv.Itoa(gid)) {
			added = append(added, uint32(gid))
		}
	}
	return added
}

// home keeps an inherited HOME that u can write to, as one that an image sets
// for its app. Any other is our own account's.
func (u *User) home(inherited string) string {
	var dir unix.Stat_t
	if u.credential() == nil || u.UID == 0 || unix.Stat(inherited, &dir) != nil {
		return u.Home
	}
	mode := dir.Mode
	if dir.Uid == u.UID {
		mode >>= 6
	} else if dir.Gid == u.GID || slices.Contains(u.Groups, dir.Gid) {
		mode >>= 3
	}
	if mode&unix.W_OK == 0 {
		return u.Home
	}
	return inherited
}

// shareStreams lets the account open these descriptors again by name, as
// /dev/stdout does. Only nameless pipes and a container's own terminal change
// hands: a file, a FIFO or a login's terminal is the host's. Without the right to
// do this, the descriptors themselves still work.
func shareStreams(c *syscall.Credential, fds ...uintptr) {
	if c == nil {
		return
	}
	for _, fd := range fds {
		var fs unix.Statfs_t
		if unix.Fstatfs(int(fd), &fs) != nil {
			continue
		}
		if session, _ := unix.IoctlGetUint32(int(fd), unix.TIOCGSID); fs.Type == unix.PIPEFS_MAGIC || fs.Type == unix.DEVPTS_SUPER_MAGIC && session == 1 {
			_ = unix.Fchown(int(fd), int(c.Uid), -1)
		}
	}
}

// keptCapabilities are the ambient ones that outlast the change of account. The
// right to low ports is the only one, as the others amount to being root.
func keptCapabilities() []uintptr {
	if set, _ := unix.PrctlRetInt(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_IS_SET, unix.CAP_NET_BIND_SERVICE, 0, 0); set != 1 {
		return nil
	}
	return []uintptr{unix.CAP_NET_BIND_SERVICE}
}
