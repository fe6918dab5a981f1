package supervise

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The real-time range as glibc, systemd and Docker number it.
const (
	sigRTMin = 34
	sigRTMax = 64
)

// ParseSignal reads a stop signal, written as TERM, SIGTERM, term, 15 or RTMIN+3.
func ParseSignal(name string) (syscall.Signal, error) {
	sig := signalNumber(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "SIG"))
	switch {
	case sig < 1 || sig > sigRTMax:
		return 0, fmt.Errorf("unknown signal %q: use a name such as TERM, QUIT or RTMIN+3, or a number from 1 to %d", name, sigRTMax)
	case sig == syscall.SIGSTOP:
		return 0, fmt.Errorf("signal %q freezes a process instead of ending it", name)
	}
	return sig, nil
}

// signalNumber returns 0 for a name that it does not know.
func signalNumber(name string) syscall.Signal {
	if n, err := strconv.ParseUint(name, 10, 8); err == nil {
		return syscall.Signal(n)
	}
	for n := sigRTMin; n <= sigRTMax; n++ {
		if name == realTimeName("RTMIN", n-sigRTMin) || name == realTimeName("RTMAX", n-sigRTMax) {
			return syscall.Signal(n)
		}
	}
	return unix.SignalNum("SIG" + name)
}

func realTimeName(base string, offset int) string {
	if offset == 0 {
		return base
	}
	return fmt.Sprintf("%s%+d", base, offset)
}

// ForwardedSignals lists the signals to pass on to the app. It leaves out those
// that ask for a stop, job control, and those about the supervisor's own affairs.
func ForwardedSignals() []os.Signal {
	signals := []os.Signal{
		syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGWINCH, syscall.SIGALRM, syscall.SIGPWR,
	}
	// The Go runtime cannot catch RTMIN itself.
	for n := sigRTMin + 1; n <= sigRTMax; n++ {
		signals = append(signals, syscall.Signal(n))
	}
	return signals
}

// exitCode gives a status as a shell would.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func describeStatus(status syscall.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprintf("ended by signal %d (%v)", status.Signal(), status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
