package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// caught keeps stop signals apart, so that a flood of others cannot push one out.
type caught struct{ stop, forward chan os.Signal }

// catchSignals is never undone: a late SIGTERM must not replace our exit code.
func catchSignals(appsStopSignal syscall.Signal) caught {
	c := caught{stop: make(chan os.Signal, 8), forward: make(chan os.Signal, 64)}
	signal.Notify(c.stop, syscall.SIGTERM, syscall.SIGINT)
	for _, sig := range supervise.ForwardedSignals() {
		if sig == appsStopSignal { // as an image's STOPSIGNAL sends it
			signal.Notify(c.stop, sig)
		} else {
			signal.Notify(c.forward, sig)
		}
	}
	// A log reader that has gone must not kill us, nor Ctrl-Z freeze the gates
	// of an app that runs on. Ignoring them would be inherited by the app.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTSTP)
	return c
}

var errStuck = errors.New("stopped while the start hung on a file: is the mount of --data-dir dead?")

// unlessStuck calls open, and gives up on it limit after a stop signal.
func (c caught) unlessStuck(open func() error, limit time.Duration) error {
	opened := make(chan error, 1)
	go func() { opened <- open() }()
	select {
	case err := <-opened:
		return err
	case sig := <-c.stop:
		select {
		case c.stop <- sig: // for the life cycle
		default:
		}
	}
	select {
	case err := <-opened:
		return err
	case <-time.After(limit):
		return errStuck
	}
}

func (n *node) handleSignals(ctx context.Context, signals caught) {
	for interrupted := false; ; {
		select {
		case sig := <-signals.stop:
			for _, in := range n.apps.All() {
				in.Work.Casualties.Signalled()
			}
			switch {
			case sig != syscall.SIGINT:
				n.serving.Stop(cmp.Or(unix.SignalName(sig.(syscall.Signal)), sig.String()), nil)
			case interrupted:
				n.serving.Stop("a second SIGINT", new(time.Duration))
				n.Log.Warn("a second SIGINT: waiting no longer")
			default:
				interrupted = true
				n.serving.Stop("SIGINT; a second one ends the wait", nil)
			}
		case sig := <-signals.forward:
			for _, in := range n.apps.All() {
				if run := in.App.Current(); run != nil {
					run.Signal(sig.(syscall.Signal))
				}
			}
		case <-ctx.Done():
			return
		}
	}
}
