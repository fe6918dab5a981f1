package lockrun

import (
	"cmp"
	"net"

	"golang.org/x/sys/unix"
)

// firstSpareFD is clear of the descriptors that scripts use.
const firstSpareFD = 100

// shareWithChildren lets the guard and the command inherit conn. The session
// lasts until the last copy is closed, so if this process is killed, the lock
// passes on only once the guard has emptied the tree.
func shareWithChildren(conn *net.UnixConn) (unshare func(), err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var inheritable int
	var dupErr error
	err = raw.Control(func(fd uintptr) { inheritable, dupErr = unix.FcntlInt(fd, unix.F_DUPFD, firstSpareFD) })
	if err := cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	return func() { _ = unix.Close(inheritable) }, nil
}
