// Command demo stops a small web shop under load, first by itself and then under
// fwdsupervisor, and counts the orders that survive. It then deploys a broken
// release of the shop, and a good one.
//
//	demo PATH_TO_FWDSUPERVISOR   run the comparison
//	demo shop ADDRESS            be the shop
//	demo broken-shop ADDRESS     be a release that answers only with errors
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const orders = 20

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "shop":
		err = serveShop(args[1])
	case len(args) == 2 && args[0] == "broken-shop":
		err = serveBrokenShop(args[1])
	case len(args) == 1:
		err = compare(args[0])
	default:
		err = errors.New("usage: demo PATH_TO_FWDSUPERVISOR | demo shop ADDRESS")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func compare(supervisor string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	addresses, err := freeAddresses()
	if err != nil {
		return err
	}
	public, private := addresses[0], addresses[1]
	dir, err := os.MkdirTemp("", "fwdsupervisor-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// The demo keeps out of the way of any real supervisor on this machine.
	env := []string{"FWDSUPERVISOR_SOCKET=" + filepath.Join(dir, "api.sock"), "FWDSUPERVISOR_DATA_DIR=" + dir}

	fmt.Printf("\n1. The shop by itself\n$ shop %s\n", public)
	alone, err := stopUnderLoad(public, env, self, "shop", public)
	if err != nil {
		return err
	}

	gate := public + "=" + private
	fmt.Printf("\n2. The same shop, supervised\n$ fwdsupervisor run --gate %s -- shop %s\n", gate, private)
	supervised, err := stopUnderLoad(public, env, supervisor, "run", "--gate", gate, "--", self, "shop", private)
	if err != nil {
		return err
	}

	fmt.Printf("\nOrders saved by itself:           %2d of %d\n", alone, orders)
	fmt.Printf("Orders saved under fwdsupervisor: %2d of %d\n", supervised, orders)
	if supervised < orders {
		return errors.New("orders were lost under the supervisor")
	}
	return deployUnderLoad(supervisor, self, env)
}

// stopUnderLoad runs command, sends it SIGTERM once every order is under way at
// address, and counts the orders that are saved all the same.
func stopUnderLoad(address string, env []string, command ...string) (saved int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	server := exec.CommandContext(ctx, command[0], command[1:]...)
	server.Env, server.Stdout, server.Stderr = env, os.Stdout, os.Stderr
	if err := server.Start(); err != nil {
		return 0, err
	}
	defer func() {
		if err != nil {
			cancel()
		}
		_ = server.Wait() // How it ended is part of the result.
		fmt.Printf("The server has ended (%s).\n", server.ProcessState)
	}()

	client := &http.Client{Timeout: 10 * orderTime, Transport: &http.Transport{DisableKeepAlives: true}}
	if err := waitUntilOpen(ctx, client, address); err != nil {
		return 0, err
	}
	var replies []io.Reader
	for range orders {
		reply, err := client.Post("http://"+address+"/orders", "text/plain", nil)
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		replies = append(replies, reply.Body)
	}

	fmt.Printf("%d orders of %s each are under way. Sending SIGTERM.\n", orders, orderTime)
	if err := server.Process.Signal(syscall.SIGTERM); err != nil {
		return 0, err
	}
	for _, reply := range replies {
		if text, err := io.ReadAll(reply); err == nil && strings.HasSuffix(string(text), "saved\n") {
			saved++
		}
	}
	return saved, nil
}

func isOpen(client *http.Client, address string) bool {
	reply, err := client.Get("http://" + address)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

func waitUntilOpen(ctx context.Context, client *http.Client, address string) error {
	for ctx.Err() == nil {
		if isOpen(client, address) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("the shop did not open on %s: %w", address, ctx.Err())
}

func freeAddresses() (addresses [3]string, err error) {
	for i := range addresses {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return addresses, err
		}
		defer ln.Close()
		addresses[i] = ln.Addr().String()
	}
	return addresses, nil
}
