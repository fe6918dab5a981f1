package node

import (
	"context"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

const (
	readyFirstPause   = 5 * time.Millisecond
	readyLongestPause = 200 * time.Millisecond
	readyProbeTimeout = 10 * time.Second
	readyLogInterval  = 10 * time.Second
)

func (n *node) openAppNotify() (err error) {
	if !n.Settings.Ready.Notify {
		return nil
	}
	if n.appNotify, err = systemd.ListenAppNotify(n.socket.Addr().String()+".notify", n.appUID()); err == nil {
		n.closeLater(n.appNotify.Close)
	}
	return err
}

// awaitReady returns once the app can take work. Nothing polls after that.
func (n *node) awaitReady(ctx context.Context) error {
	defer n.waits.clear(readyWait)
	if n.appNotify != nil {
		n.waitFor(readyWait, "the app to send READY=1")
		return n.appNotify.WaitReady(ctx)
	}
	logged := time.Now()
	for pause := readyFirstPause; ; pause = min(pause*3/2, readyLongestPause) {
		err := n.probeReady(ctx)
		if err == nil {
			return context.Cause(ctx)
		}
		n.waits.set(readyWait, 1, fmt.Sprintf("waiting for the app to be ready: %v", err))
		if time.Since(logged) >= readyLogInterval {
			logged = time.Now()
			n.Log.Info("waiting for the app to be ready", "error", err)
			n.notifier.Status(fmt.Sprintf("waiting for the app to be ready: %v", err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *node) probeReady(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, readyProbeTimeout)
	defer cancel()
	switch ready := n.Settings.Ready; {
	case ready.HTTP != nil:
		_, err = ready.HTTP.Do(ctx, nil)
	case ready.Exec != nil:
		_, err = n.runCommand(ctx, ready.Exec, readyProbeTimeout)
	case ready.TCP != "":
		err = probe.TCP(ctx, ready.TCP)
	default:
		for _, spec := range n.Settings.Gates {
			if err = probe.TCP(ctx, spec.Upstream); err != nil {
				break
			}
		}
	}
	return err
}
