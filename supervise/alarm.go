package supervise

import (
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// bootTime is an instant in nanoseconds of CLOCK_BOOTTIME, which all processes
// share, nobody can set, and runs while the machine sleeps. Zero means never.
type bootTime int64

func bootNow() bootTime {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return bootTime(now.Nano())
}

func toBootTime(t time.Time) bootTime {
	if t.IsZero() {
		return 0
	}
	// In this order, a pause between the two readings cannot make the result late.
	now := bootNow()
	left := bootTime(time.Until(t))
	return now + min(max(left, 0), math.MaxInt64-now)
}

// alarm is a timer on that clock, for the life of the guard.
type alarm struct {
	fd int
	at bootTime
	// group is the process group that it kills by itself, if not 0.
	group atomic.Int64
	fired atomic.Bool
	rang  chan struct{} // closed once it has fired
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	a := &alarm{fd: fd, rang: make(chan struct{})}
	go a.await()
	return a, nil
}

// await blocks a thread of its own, which does nothing else before the kill. Among
// busy threads, each one that has to be woken costs a wait for the scheduler.
func (a *alarm) await() {
	runtime.LockOSThread()
	for expirations := make([]byte, 8); ; {
		if _, err := unix.Read(a.fd, expirations); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	a.fired.Store(true)
	if group := a.group.Load(); group != 0 {
		_ = unix.Kill(-int(group), unix.SIGKILL)
	}
	close(a.rang)
}

func (a *alarm) set(at bootTime) error {
	a.at = at
	return unix.TimerfdSettime(a.fd, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(at))}, nil)
}

func (a *alarm) due() bool { return a.fired.Load() || a.at != 0 && bootNow() >= a.at }
