package supervise

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// User is an account to run a command as.
type User struct {
	UID, GID   uint32
	Groups     []uint32 // supplementary
	Name, Home string
}

// LookupUser resolves name, uid, name:group or uid:gid. Numbers need no entry in
// /etc/passwd or /etc/group. As in Docker, naming a group leaves out the user's
// supplementary groups. In a container, the user also gets the groups that the
// runtime would have given it.
func LookupUser(spec string) (*User, error) {
	name, group, hasGroup := strings.Cut(spec, ":")
	if name == "" || hasGroup && group == "" {
		return nil, fmt.Errorf("invalid user %q: use name, uid, name:group or uid:gid", spec)
	}
	u, err := lookupAccount(name)
	if err != nil {
		return nil, fmt.Errorf("cannot look up user %q: %w", name, err)
	}
	if hasGroup {
		u.Groups = nil
		if u.GID, err = lookupGroup(group); err != nil {
			return nil, fmt.Errorf("cannot look up group %q: %w", group, err)
		}
	}
	u.Groups = append(u.Groups, addedGroups()...)
	return u, nil
}

func lookupAccount(name string) (*User, error) {
	uid, err := parseID(name)
	if err != nil {
		account, err := user.Lookup(name)
		if err != nil {
			return nil, err
		}
		return fromAccount(account)
	}
	if account, err := user.LookupId(name); err == nil {
		return fromAccount(account)
	}
	// With no entry to name a group, do not make root's the app's own.
	u := &User{UID: uid, GID: uid, Name: name, Home: "/"}
	if int(uid) == os.Geteuid() {
		u.GID = uint32(os.Getegid())
	} else if inContainer() {
		u.Groups = []uint32{0} // a runtime would, and images for any uid make their files writable by it
	}
	return u, nil
}

func fromAccount(account *user.User) (*User, error) {
	// Without /etc/group there are no supplementary groups, which grants nothing.
	groups, _ := account.GroupIds()
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := parseID(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return &User{UID: ids[0], GID: ids[1], Groups: ids[2:], Name: account.Username, Home: cmp.Or(account.HomeDir, "/")}, nil
}

func lookupGroup(name string) (uint32, error) {
	if gid, err := parseID(name); err == nil {
		return gid, nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, err
	}
	return parseID(group.Gid)
}

func parseID(text string) (uint32, error) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 1<<32-1 { // to the kernel, -1 means "leave unchanged"
		return 0, fmt.Errorf("invalid id %q", text)
	}
	return uint32(id), nil
}

// credential is nil when there is nobody else to become, so that no privilege is needed.
func (u *User) credential() *syscall.Credential {
	if u == nil || int(u.UID) == os.Geteuid() && int(u.GID) == os.Getegid() {
		return nil
	}
	return &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
}
