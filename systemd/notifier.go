// Package systemd makes the supervisor a well-behaved systemd service: it
// reports state, feeds the watchdog, takes activated sockets, hears the app's
// own notifications and writes the unit file.
package systemd

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// An extension counts from its receipt, and a stop job resets it, so it is
	// repeated well within the shortest sensible TimeoutStopSec.
	extension      = 30 * time.Second
	repeatInterval = 250 * time.Millisecond

	flushTimeout = time.Second

	// systemd drops a whole message that is longer than 4 KiB.
	maxStatusBytes = 2048
)

// serviceState is what systemd knows, or should be told, about the service.
type serviceState struct {
	ready, stopping bool
	reloads         int
	status          string
}

// inTransition says whether systemd's start, reload or stop timeout is running.
func (s serviceState) inTransition() bool { return s.stopping || !s.ready || s.reloads > 0 }

// A Notifier tells systemd how the service is doing. Its methods are safe for
// concurrent use, and only Run blocks.
type Notifier struct {
	log      *slog.Logger
	enabled  bool
	watchdog time.Duration
	changed  chan struct{}

	mu    sync.Mutex
	state serviceState
}

// NewNotifier returns a Notifier for the service manager that the environment
// names. Outside systemd it does nothing.
func NewNotifier(log *slog.Logger) *Notifier {
	watchdog, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		log.Warn("cannot read systemd's watchdog settings", "error", err)
	}
	return &Notifier{
		log:      log,
		enabled:  os.Getenv("NOTIFY_SOCKET") != "",
		watchdog: watchdog,
		changed:  make(chan struct{}, 1),
	}
}

// Ready reports that start-up is over. It has no effect after Stopping.
func (n *Notifier) Ready() {
	n.update(func(s *serviceState) { s.ready = s.ready || !s.stopping })
}

// Status sets the line that systemctl status shows.
func (n *Notifier) Status(text string) {
	n.update(func(s *serviceState) { s.status = oneLine(text) })
}

// Reloading holds off the timeout of a `systemctl reload` until done is called.
func (n *Notifier) Reloading() (done func()) {
	n.update(func(s *serviceState) { s.reloads++ })
	return func() { n.update(func(s *serviceState) { s.reloads-- }) }
}

// Stopping reports that the process is going to exit. It starts systemd's kill
// timer, so it must not be called for a drain that may be resumed.
func (n *Notifier) Stopping() {
	n.update(func(s *serviceState) { s.stopping = true })
}

// Run sends the notifications, feeds the watchdog and holds off the start and
// stop timeouts until ctx ends, which should be just before the process exits.
// It then spends at most a second on what is still unsent.
func (n *Notifier) Run(ctx context.Context) {
	if !n.enabled {
		<-ctx.Done()
		return
	}
	flushing, cancel := wait.Extended(ctx, flushTimeout)
	defer cancel()
	// SdNotify cannot be interrupted.
	if wait.Call(flushing, func() error { n.sendUntil(ctx); return nil }) != nil {
		n.log.Warn("systemd is not reading its notifications")
	}
}

func (n *Notifier) update(change func(*serviceState)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.state
	change(&n.state)
	if n.state != before {
		wait.Wake(n.changed)
	}
}

func (n *Notifier) sendUntil(ctx context.Context) {
	var told serviceState
	var failing bool
	for {
		last := ctx.Err() != nil
		n.mu.Lock()
		state := n.state
		n.mu.Unlock()

		err := n.send(told, state)
		if err == nil {
			told = state
		} else if !failing {
			n.log.Warn("cannot notify systemd", "error", err)
		}
		failing = err != nil
		if last {
			return
		}
		select {
		case <-ctx.Done():
		case <-n.changed:
		case <-n.nextRepeat(failing || state.inTransition()):
		}
	}
}

// nextRepeat fires when a message is due although nothing has changed. It is
// nil when none will be.
func (n *Notifier) nextRepeat(soon bool) <-chan time.Time {
	switch {
	case n.watchdog > 0 && soon:
		return time.After(min(n.watchdog/3, repeatInterval))
	case n.watchdog > 0:
		return time.After(n.watchdog / 3)
	case soon:
		return time.After(repeatInterval)
	}
	return nil
}

func (n *Notifier) send(told, state serviceState) error {
	var lines []string
	if state.ready && !told.ready {
		lines = append(lines, daemon.SdNotifyReady)
	}
	if state.stopping && !told.stopping {
		lines = append(lines, daemon.SdNotifyStopping)
	}
	if state.status != told.status {
		lines = append(lines, "STATUS="+state.status)
	}
	if state.inTransition() {
		lines = append(lines, fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d", extension.Microseconds()))
	}
	if n.watchdog > 0 {
		lines = append(lines, daemon.SdNotifyWatchdog)
	}
	if len(lines) == 0 {
		return nil
	}
	_, err := daemon.SdNotify(false, strings.Join(lines, "\n"))
	return err
}

// oneLine makes text a valid value that cannot start another assignment.
func oneLine(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxStatusBytes)], "?")
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
