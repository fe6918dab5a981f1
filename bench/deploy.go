package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

func init() { register("deploy", measureDeploy) }

const deployTurns, deployClients = 25, 4

// measureDeploy compares the slowest request during each deploy with that of an equally long time without one.
func measureDeploy(ctx context.Context, r *rig) (_ []figure, err error) {
	addresses, err := freeAddresses(3)
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	_, first, _ := net.SplitHostPort(addresses[1])
	_, second, _ := net.SplitHostPort(addresses[2])
	const upstream = "127.0.0.1:{port}"
	app := &gatedApp{url: "http://" + addresses[0], cmd: r.supervise(ctx, "--app-ports", first+","+second, "--gate", addresses[0]+"="+upstream, "--", self, "-app", upstream)}
	app.cmd.Stderr = &app.stderr
	if err := app.cmd.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, app.stop()) }()
	if err := awaitOK(app.url); err != nil {
		return nil, err
	}

	var during, without []float64
	for range deployTurns {
		began := time.Now()
		slowest, err := slowestWhile(app.url, exec.CommandContext(ctx, r.binary, "deploy", "--socket", filepath.Join(r.dir, "api.sock")).Run)
		if err != nil {
			return nil, err
		}
		calm, err := slowestWhile(app.url, func() error { wait.Sleep(ctx, time.Since(began)); return nil })
		if err != nil {
			return nil, err
		}
		during, without = append(during, milliseconds(slowest)), append(without, milliseconds(calm))
	}
	return []figure{
		{"slowest request, with no deploy", without, "ms", ""},
		{"in a deploy", during, "ms", ""},
		{"  more than without", differences(during, without), "ms", "< 100"},
	}, nil
}

func slowestWhile(url string, do func() error) (slowest time.Duration, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var mu sync.Mutex
	var clients sync.WaitGroup
	for range deployClients {
		clients.Go(func() {
			own := &http.Client{Transport: new(http.Transport), Timeout: client.Timeout}
			defer own.CloseIdleConnections()
			for ctx.Err() == nil {
				began := time.Now()
				failure := post(own, url)
				took := time.Since(began)
				mu.Lock()
				slowest, err = max(slowest, took), cmp.Or(err, failure)
				mu.Unlock()
			}
		})
	}
	failure := do()
	cancel()
	clients.Wait()
	return slowest, errors.Join(err, failure)
}

func post(client *http.Client, url string) error {
	reply, err := client.Post(url, "text/plain", nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err = io.Copy(io.Discard, reply.Body); reply.StatusCode != http.StatusOK {
		return fmt.Errorf("a request got %s", reply.Status)
	}
	return err
}
