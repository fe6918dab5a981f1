package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// deployUnderLoad deploys two releases while a visitor keeps asking for the shop's page.
func deployUnderLoad(supervisor, self string, env []string) error {
	addresses, err := freeAddresses()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := func(args ...string) *exec.Cmd {
		fmt.Println("$ fwdsupervisor", strings.ReplaceAll(strings.Join(args, " "), self+" ", ""))
		cmd := exec.CommandContext(ctx, supervisor, args...)
		cmd.Env, cmd.Stdout = env, os.Stdout
		return cmd
	}
	const upstream = "127.0.0.1:{port}"
	public, ports := addresses[0], fmt.Sprint(netip.MustParseAddrPort(addresses[1]).Port(), ",", netip.MustParseAddrPort(addresses[2]).Port())
	fmt.Println("\n3. A broken deploy, and a good one")
	server := command("run", "--app-ports", ports, "--gate", public+"="+upstream, "--ready-url", "http://"+upstream+"/", "--", self, "shop", upstream)
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() }()
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	if err := waitUntilOpen(ctx, client, public); err != nil {
		return err
	}

	visiting, leave := context.WithCancel(ctx)
	var visitor sync.WaitGroup
	var visits, served int
	visitor.Go(func() {
		for ; visiting.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if visits++; isOpen(client, public) {
				served++
			}
		}
	})
	broken := command("deploy", "--start-timeout", "2s", "--", self, "broken-shop", upstream).Run()
	good := command("deploy", "--", self, "shop", upstream).Run()
	leave()
	visitor.Wait()

	fmt.Printf("\nPages served during both deploys: %d of %d\n", served, visits)
	if broken == nil || served < visits {
		return errors.New("the broken release reached the visitor")
	}
	return good
}
