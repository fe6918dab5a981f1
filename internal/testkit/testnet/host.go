package testnet

import (
	"fmt"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A Host has a loopback device and one address. It shares the caller's files,
// so a Unix socket with a path reaches it through any cut.
type Host struct {
	Addr      netip.Addr
	namespace string
}

func (h *Host) path() string { return "/var/run/netns/" + h.namespace }

// Command returns a command line that runs argv on the host. It execs, so the
// process that is started is argv's own, and takes its signals.
func (h *Host) Command(argv ...string) []string {
	return append([]string{"nsenter", "--net=" + h.path(), "--"}, argv...)
}

// Do calls f on the host. Sockets that f itself opens stay there; goroutines
// that it starts do not run there.
func (h *Host) Do(f func() error) error {
	namespace, err := os.Open(h.path())
	if err != nil {
		return err
	}
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the thread serves nobody else
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- fmt.Errorf("cannot enter %s: %w", h.namespace, err)
			return
		}
		done <- f()
	}()
	return <-done
}

func (h *Host) nft(script string) error { return run(script+"\n", h.Command("nft", "-f", "-")...) }
