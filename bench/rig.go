package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// A rig is what a benchmark has to work with.
type rig struct {
	binary string
	dir    string // removed afterwards
}

// supervise prepares `fwdsupervisor run` with a private socket and data folder.
func (r *rig) supervise(ctx context.Context, args ...string) *exec.Cmd {
	run := []string{"run", "--socket", filepath.Join(r.dir, "api.sock"), "--data-dir", filepath.Join(r.dir, "data")}
	return exec.CommandContext(ctx, r.binary, append(run, args...)...)
}

// A gatedApp is a running supervisor with the app of app.go behind a gate.
type gatedApp struct {
	cmd            *exec.Cmd
	url            string
	stdout, stderr bytes.Buffer
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}

// startGated returns once the gate serves. The supervisor is killed when ctx ends.
func (r *rig) startGated(ctx context.Context) (*gatedApp, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	gate, upstream := addresses[0], addresses[1]
	app := &gatedApp{url: "http://" + gate, cmd: r.supervise(ctx, "--gate", gate+"="+upstream, "--", self, "-app", upstream)}
	app.cmd.Stdout, app.cmd.Stderr = &app.stdout, &app.stderr
	if err := app.cmd.Start(); err != nil {
		return nil, err
	}
	if err := awaitOK(app.url); err != nil {
		return nil, errors.Join(err, app.stop())
	}
	return app, nil
}

func awaitOK(url string) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if reply, err := client.Get(url); err == nil {
			reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
	return errors.New("the gate did not open")
}

// stop sends SIGTERM and waits for a clean exit.
func (a *gatedApp) stop() error {
	_ = a.cmd.Process.Signal(syscall.SIGTERM) // If it has gone, Wait says how.
	if err := a.cmd.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &a.stderr)
	}
	return nil
}

func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer ln.Close()
		addresses = append(addresses, ln.Addr().String())
	}
	return addresses, nil
}

// buildJava makes the jars, and one more target of the Makefile.
func buildJava(target string) error {
	if out, err := exec.Command("make", "-C", "..", "java", target).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
