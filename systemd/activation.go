package systemd

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/activation"
	"golang.org/x/sys/unix"
)

// AppEnv returns a copy of environ without the variables that systemd meant for
// the supervisor alone.
func AppEnv(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		// Exact names, because LISTEN_PORT and the like belong to the app.
		switch name, _, _ := strings.Cut(entry, "="); name {
		case "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC",
			"LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS", "LISTEN_FDNAMES":
			return true
		}
		return false
	})
}

// Sockets returns the sockets that systemd passed to this process, in order and
// named by LISTEN_FDNAMES. Call it once, before starting any child.
func Sockets() []*os.File {
	return activation.Files(true)
}

// TakeListener looks among sockets for the TCP listener that is bound to
// address: one with the same port and host or, failing that, one with the same
// port where either host is a wildcard. It returns that listener, or nil, and
// the other sockets, untouched and in order.
func TakeListener(sockets []*os.File, address string) (ln net.Listener, rest []*os.File, err error) {
	if len(sockets) == 0 {
		return nil, sockets, nil
	}
	want, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, sockets, fmt.Errorf("cannot match %q to an activated socket: %w", address, err)
	}
	i := bestMatch(sockets, want)
	if i < 0 {
		return nil, sockets, nil
	}
	ln, err = net.FileListener(sockets[i])
	if err != nil {
		return nil, sockets, fmt.Errorf("cannot use activated socket %q for %s: %w", sockets[i].Name(), address, err)
	}
	sockets[i].Close() // The listener has its own descriptor.
	return ln, slices.Concat(sockets[:i], sockets[i+1:]), nil
}

func bestMatch(sockets []*os.File, want *net.TCPAddr) int {
	match := -1
	for i, socket := range sockets {
		bound := listeningAddress(socket)
		switch {
		case bound == nil || bound.Port != want.Port:
		case bound.IP.Equal(want.IP):
			return i
		case match < 0 && (want.IP == nil || want.IP.IsUnspecified() || bound.IP.IsUnspecified()):
			match = i
		}
	}
	return match
}

// listeningAddress is nil for anything but a TCP listener. It asks the kernel,
// because net.FileListener would make the app's sockets non-blocking.
func listeningAddress(socket *os.File) (address *net.TCPAddr) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) {
		if listening, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ACCEPTCONN); err != nil || listening == 0 {
			return
		}
		switch name, _ := unix.Getsockname(int(fd)); name := name.(type) {
		case *unix.SockaddrInet4:
			address = &net.TCPAddr{IP: name.Addr[:], Port: name.Port}
		case *unix.SockaddrInet6:
			address = &net.TCPAddr{IP: name.Addr[:], Port: name.Port}
		}
	})
	return address
}
