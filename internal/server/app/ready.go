package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
)

const (
	readyFirstPause   = 5 * time.Millisecond
	readyLongestPause = 200 * time.Millisecond
	readyProbeTimeout = 10 * time.Second
	readyLogInterval  = 10 * time.Second
)

// AwaitReady returns once the run can take work. With no check in the settings,
// started, unless nil, must agree.
func (r *Run) AwaitReady(ctx context.Context, started func(context.Context) error) error {
	l := r.launcher
	defer l.Progress.Clear(progress.Ready)
	if l.notify != nil {
		l.Progress.WaitFor(progress.Ready, "the app to send READY=1")
		return l.notify.WaitReady(ctx)
	}
	pauses := wait.Backoff(readyFirstPause, readyLongestPause)
	pauses.Multiplier = 1.5 // a pause can delay readiness by its whole length
	for logged := time.Now(); ; {
		err := r.probe(ctx, started)
		if err == nil {
			return context.Cause(ctx)
		}
		text := fmt.Sprintf("waiting for the app to be ready: %v", err)
		if l.Progress.Set(progress.Ready, 1, text); time.Since(logged) >= readyLogInterval {
			logged = time.Now()
			l.Log.Info("waiting for the app to be ready", "error", err)
			l.Progress.Notify(text)
		}
		if !wait.Sleep(ctx, pauses.NextBackOff()) {
			return context.Cause(ctx)
		}
	}
}

func (r *Run) probe(ctx context.Context, started func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyProbeTimeout)
	defer cancel()
	if r.launcher.Settings.Now().Ready.Polled() {
		return r.Check(ctx)
	}
	if started != nil {
		if err := started(ctx); err != nil {
			return err
		}
	}
	return r.CheckUpstreams(ctx)
}

// Check runs the check that the settings name, if there is one.
func (r *Run) Check(ctx context.Context) (err error) {
	switch ready := r.launcher.Settings.Now().Ready; {
	case ready.HTTP != nil:
		_, err = ready.HTTP.Do(ctx, nil)
	case ready.Exec != nil:
		deadline, _ := ctx.Deadline()
		_, err = r.launcher.exec(ctx, r, ready.Exec, max(time.Until(deadline).Round(time.Second), 0))
	case ready.TCP != "":
		err = probe.TCP(ctx, ready.TCP)
	}
	return err
}

// CheckUpstreams asks whether the app answers behind each HTTP gate, and accepts
// behind each TCP gate.
func (r *Run) CheckUpstreams(ctx context.Context) error {
	for _, spec := range r.launcher.Settings.Gates {
		check := answers
		if spec.Scheme == "tcp" {
			check = Accepts
		}
		if err := check(ctx, spec); err != nil {
			return err
		}
	}
	return nil
}

// Accepts tells whether anything listens behind a gate.
func Accepts(ctx context.Context, spec gate.Spec) error {
	conn, err := spec.Dial(ctx)
	if err != nil {
		return err
	}
	return conn.Close()
}

// answers takes any status. OPTIONS reaches the app's code, and asks no page of it.
func answers(ctx context.Context, spec gate.Spec) error {
	host := spec.Upstream
	if spec.Via == "unix" {
		host = "localhost"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodOptions, "http://"+host+"/", nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "fwdsupervisor")
	transport := http.Transport{DisableKeepAlives: true, Protocols: new(http.Protocols)}
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return spec.Dial(ctx) }
	transport.Protocols.SetHTTP1(!spec.H2C)
	transport.Protocols.SetUnencryptedHTTP2(spec.H2C)
	defer transport.CloseIdleConnections() // also ends a dial that outlives ctx
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", spec.Upstream, err)
	}
	_ = reply.Body.Close()
	return nil
}
