// Package control is the way to a running supervisor: where its socket is, and
// the client that the commands use.
package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// SocketEnv names the socket for the app, its hooks and the commands.
const SocketEnv = "FWDSUPERVISOR_SOCKET"

const (
	maxSocketPath = 107 // sun_path, less its NUL
	probeTimeout  = time.Second
)

var errInUse = errors.New("another supervisor is listening there")

// runtimeFolders are where a socket goes by default, best first. /dev/shm is
// writable even in a container with a read-only root.
func runtimeFolders() []string {
	folders := filepath.SplitList(os.Getenv("RUNTIME_DIRECTORY"))
	if xdg := os.Getenv("XDG_RUNTIME_DIR"); xdg != "" {
		folders = append(folders, xdg)
	}
	return append(folders, "/run", "/dev/shm", os.TempDir())
}

// Listen opens the socket at path, or at the default place if path is empty.
// Only its owner, group and root can connect; uid, unless -1, is the owner.
func Listen(path string, uid int) (*net.UnixListener, error) {
	if path != "" {
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		var listener *net.UnixListener
		if err == nil {
			listener, err = listen(path, uid)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot listen on --socket %s: %w", path, err)
		}
		return listener, nil
	}
	folders := runtimeFolders()
	for _, folder := range folders {
		// Another account could not get into our private runtime folder.
		if uid >= 0 && uid != os.Geteuid() && folder == os.Getenv("XDG_RUNTIME_DIR") {
			continue
		}
		for _, name := range []string{"fwdsupervisor.sock", fmt.Sprintf("fwdsupervisor-%d.sock", os.Getpid())} {
			if listener, err := listen(filepath.Join(folder, name), uid); err == nil {
				return listener, nil
			}
		}
	}
	return nil, fmt.Errorf("cannot make the API socket in any of %s: give --socket", strings.Join(folders, ", "))
}

func listen(path string, uid int) (*net.UnixListener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("a socket's path can have %d bytes, and this has %d", maxSocketPath, len(path))
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	// The file takes its mode from the socket, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(controlErr, err)
	}}
	listener, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	if err = os.Chmod(path, 0o660); err == nil && uid >= 0 {
		err = os.Lchown(path, uid, -1)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener.(*net.UnixListener), nil
}

// removeStale clears the socket of a supervisor that was killed.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // binding will say what is wrong, if anything is
	}
	if info.Mode().Type() != fs.ModeSocket {
		return errors.New("a file that is not a socket is in the way")
	}
	if err := tryDial(path); err == nil {
		return errInUse
	} else if !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	return os.Remove(path)
}

func tryDial(path string) error {
	conn, err := net.DialTimeout("unix", path, probeTimeout)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Find returns the socket of the one supervisor in the default places.
func Find() (string, error) {
	folders := runtimeFolders()
	var live []string
	var denied error
	for _, folder := range folders {
		// The second pattern is for the runtime folders of our systemd units.
		for _, pattern := range []string{"fwdsupervisor*.sock", "fwdsupervisor*/fwdsupervisor*.sock"} {
			names, _ := fs.Glob(os.DirFS(folder), pattern) // the patterns are well-formed
			for _, name := range names {
				path := filepath.Join(folder, name)
				if err := tryDial(path); err == nil && !slices.Contains(live, path) {
					live = append(live, path)
				} else if errors.Is(err, fs.ErrPermission) {
					denied = err
				}
			}
		}
	}
	switch {
	case len(live) == 1:
		return live[0], nil
	case len(live) > 1:
		return "", fmt.Errorf("several supervisors are running, so choose one with --socket:\n  %s", strings.Join(live, "\n  "))
	case denied != nil:
		return "", fmt.Errorf("this user may not talk to the supervisor: %w", denied)
	default:
		return "", fmt.Errorf("no supervisor is running: there is no socket in %s, and neither --socket nor %s is set", strings.Join(folders, ", "), SocketEnv)
	}
}
