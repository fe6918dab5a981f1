package systemd

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const extendLine = "EXTEND_TIMEOUT_USEC=30000000"

// manager is systemd's end of a running Notifier.
type manager struct {
	*Notifier
	t    *testing.T
	conn *net.UnixConn
	exit func()
}

func startManager(t *testing.T, watchdogUsec string) manager {
	path := filepath.Join(t.TempDir(), "n")
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", watchdogUsec)
	t.Setenv("WATCHDOG_PID", "")
	n := NewNotifier(slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { n.Run(ctx); close(done) }()
	exit := func() { cancel(); <-done }
	t.Cleanup(func() { conn.Close(); exit() })
	return manager{n, t, conn, exit}
}

// await returns the lines of the next message that has a line with that prefix.
func (m manager) await(prefix string) []string {
	m.t.Helper()
	_ = m.conn.SetReadDeadline(time.Now().Add(20 * time.Second))
	for buf := make([]byte, 1<<16); ; {
		n, err := m.conn.Read(buf)
		if err != nil {
			m.t.Fatalf("waiting for %s: %v", prefix, err)
		}
		if strings.Contains("\n"+string(buf[:n]), "\n"+prefix) {
			return strings.Split(string(buf[:n]), "\n")
		}
	}
}

func TestTimeoutsAreExtendedOnlyWhileStartingAndStopping(t *testing.T) {
	m := startManager(t, "")
	m.await(extendLine)
	m.await(extendLine)
	m.Ready()
	if got := m.await("READY=1"); len(got) != 1 {
		t.Errorf("ready message = %q", got)
	}
	if m.nextRepeat(m.state.inTransition()) != nil {
		t.Error("a timer runs although there is nothing to send")
	}
	m.Stopping()
	if got := m.await(""); !slices.Equal(got, []string{"STOPPING=1", extendLine}) {
		t.Errorf("stopping message = %q", got)
	}
	m.await(extendLine)
}

func TestWatchdogIsFedWhileRunningAndStopping(t *testing.T) {
	m := startManager(t, "30000")
	m.Ready()
	m.await("READY=1")
	m.await("WATCHDOG=1")
	m.Stopping()
	m.await("STOPPING=1")
	m.await("WATCHDOG=1")
}

func TestLastWordsAreFlushedAndReadyNeverFollowsStopping(t *testing.T) {
	m := startManager(t, "")
	m.Stopping()
	m.await("STOPPING=1")
	m.Ready()
	m.Status("stopped")
	m.exit()
	if got := m.await("STATUS=stopped"); slices.Contains(got, "READY=1") {
		t.Errorf("last message = %q", got)
	}
}

func TestStatusStaysOneValidLine(t *testing.T) {
	m := startManager(t, "")
	m.Status("a\nREADY=1\x00\xff" + strings.Repeat("€", 5000))
	got := m.await("STATUS=a READY=1 ?€")
	if message := strings.Join(got, "\n"); len(got) != 2 || len(message) > maxMessageBytes || !utf8.ValidString(message) {
		t.Errorf("message = %q", got)
	}
}

func TestManagerThatDoesNotReadBlocksNeitherCallersNorExit(t *testing.T) {
	m := startManager(t, "")
	// The sender is stuck once it has stopped taking up changes.
	for i, stuck := 0, 0; stuck < 100; i++ {
		m.Status(strconv.Itoa(i))
		time.Sleep(time.Millisecond)
		stuck = (stuck + 1) * len(m.changed)
	}
	m.Stopping()
	m.exit()
	m.await("STOPPING=1")
}
