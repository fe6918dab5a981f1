package pgurl

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"
)

// Linux's limits. Go would drop a larger value in silence.
const (
	maxKeepaliveSeconds = 32767
	maxKeepaliveCount   = 127
)

// systemDefault is Go's way to say what libpq says with 0.
const systemDefault = -1

// setKeepalives gives libpq's parameters for TCP their meaning.
func setKeepalives(config *pgconn.Config) error {
	params := config.RuntimeParams
	on, onErr := takeNumber(params, "keepalives", 1)
	idle, idleErr := takeNumber(params, "keepalives_idle", maxKeepaliveSeconds)
	interval, intervalErr := takeNumber(params, "keepalives_interval", maxKeepaliveSeconds)
	count, countErr := takeNumber(params, "keepalives_count", maxKeepaliveCount)
	if err := cmp.Or(onErr, idleErr, intervalErr, countErr); err != nil {
		return err
	}
	dialer := &net.Dialer{Timeout: config.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: on != systemDefault, Idle: time.Duration(idle) * time.Second, Interval: time.Duration(interval) * time.Second, Count: count,
	}}
	// The server has a setting of this name too, so it is sent on, and may have a unit.
	if milliseconds, err := strconv.ParseUint(params["tcp_user_timeout"], 10, 31); err == nil {
		dialer.Control = userTimeout(int(milliseconds))
	}
	config.DialFunc = dialer.DialContext
	return nil
}

// takeNumber gives 0 for a parameter that is absent, and systemDefault for one that is 0.
func takeNumber(params map[string]string, name string, most int) (int, error) {
	text := take(params, name)
	if text == "" {
		return 0, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 || number > most {
		return 0, fmt.Errorf("the url's parameter %q must be a whole number from 0 to %d", name, most)
	}
	return cmp.Or(number, systemDefault), nil
}

func userTimeout(milliseconds int) func(network, address string, socket syscall.RawConn) error {
	return func(network, _ string, socket syscall.RawConn) (err error) {
		if !strings.HasPrefix(network, "tcp") {
			return nil
		}
		closed := socket.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds)
		})
		return cmp.Or(closed, err)
	}
}
