package supervise

import (
	"math"
	"os"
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
	fd   int
	at   bootTime
	rang chan struct{} // a hint to ask due: the alarm may have been moved since
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	a := &alarm{fd: fd, rang: make(chan struct{})}
	go func() {
		timer := os.NewFile(uintptr(fd), "alarm")
		for {
			var expirations [8]byte
			_, _ = timer.Read(expirations[:])
			a.rang <- struct{}{}
		}
	}()
	return a, nil
}

func (a *alarm) set(at bootTime) error {
	a.at = at
	return unix.TimerfdSettime(a.fd, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(at))}, nil)
}

func (a *alarm) due() bool { return a.at != 0 && bootNow() >= a.at }
