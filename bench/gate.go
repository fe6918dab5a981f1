package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func init() {
	register("gate", measureGates)
	register("connections", measureIdleConnections)
}

const (
	gateTurns       = 7
	idleConnections = 10_000
)

const nginxConfig = `daemon off; master_process off; pid %[1]s/nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	keepalive_requests 1000000;
	upstream app { server %[3]s; keepalive 128; keepalive_requests 1000000; }
	server { listen %[2]s; location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; } }
}`

const haproxyConfig = `defaults
	mode tcp
	timeout connect 5s
	timeout client 60s
	timeout server 60s
listen app
	bind %s
	server app %s
`

// measureGates puts both gates, nginx and haproxy in front of one app.
func measureGates(ctx context.Context, r *rig) (_ []figure, err error) {
	addresses, err := freeAddresses(6)
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	app, httpGate, tcpGate, nginx, haproxy := addresses[0], addresses[1], addresses[2], addresses[3], addresses[4]
	nginxFile, haproxyFile := filepath.Join(r.dir, "nginx.conf"), filepath.Join(r.dir, "haproxy.cfg")
	if err := errors.Join(
		os.WriteFile(nginxFile, fmt.Appendf(nil, nginxConfig, r.dir, nginx, app), 0o600),
		os.WriteFile(haproxyFile, fmt.Appendf(nil, haproxyConfig, haproxy, app), 0o600),
	); err != nil {
		return nil, err
	}
	for address, argv := range map[string][]string{
		app:     r.supervise(ctx, "--http", addresses[5], "--gate", httpGate+"="+app, "--gate", "tcp://"+tcpGate+"="+app, "--", self, "-app", app).Args,
		nginx:   {"nginx", "-e", "stderr", "-c", nginxFile},
		haproxy: {"haproxy", "-db", "-f", haproxyFile},
	} {
		stop, err := startServer(ctx, address, argv[0], argv[1:]...)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	if err := awaitOK("http://" + httpGate); err != nil {
		return nil, err
	}

	rates, medians := map[string][]float64{}, map[string][]float64{}
	for range gateTurns {
		for _, address := range addresses[:5] {
			rate, _, err1 := load(ctx, address, manyClients)
			_, median, err2 := load(ctx, address, 1)
			if err := errors.Join(err1, err2); err != nil {
				return nil, err
			}
			rates[address], medians[address] = append(rates[address], rate), append(medians[address], median)
		}
	}
	return []figure{
		{"direct, 64 connections", rates[app], "k/s", ""},
		{"nginx", rates[nginx], "k/s", ""},
		{"HTTP gate", rates[httpGate], "k/s", ""},
		{"  against nginx", ratios(rates[httpGate], rates[nginx]), "x", ">= 0.7"},
		{"haproxy, TCP", rates[haproxy], "k/s", ""},
		{"TCP gate", rates[tcpGate], "k/s", ""},
		{"  against haproxy", ratios(rates[tcpGate], rates[haproxy]), "x", ">= 0.9"},
		{"HTTP gate's median, 1 connection", medians[httpGate], "ms", ""},
		{"  more than nginx's", differences(medians[httpGate], medians[nginx]), "ms", "0.05"},
		{"  more than direct", differences(medians[httpGate], medians[app]), "ms", ""},
	}, nil
}

// measureIdleConnections has each make one request first.
func measureIdleConnections(ctx context.Context, r *rig) (_ []figure, err error) {
	app, err := r.startGated(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, app.stop()) }()
	for range idleConnections {
		conn, err := net.Dial("tcp", strings.TrimPrefix(app.url, "http://"))
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: bench\r\n\r\n") // the read fails too
		if _, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil {
			return nil, err
		}
	}
	used, err := usageOf(withGuard(app.cmd.Process.Pid))
	return []figure{{"anonymous memory with 10,000 idle connections", []float64{used.anonymousKiB / 1024}, "MiB", "150"}}, err
}

func differences(these, those []float64) []float64 {
	found := make([]float64, len(these))
	for i := range these {
		found[i] = these[i] - those[i]
	}
	return found
}

var (
	wrkResults  = regexp.MustCompile(`(?ms)^ +50%\s+(\S+).*Requests/sec:\s+(\S+)`)
	wrkFailures = regexp.MustCompile(`Socket errors|Non-2xx`)
)

// load returns thousands of requests a second, and their median in milliseconds.
func load(ctx context.Context, address string, connections int) (rate, median float64, err error) {
	out, err := exec.CommandContext(ctx, "wrk", "-t1", "-c"+strconv.Itoa(connections), "-d1s", "--latency", "http://"+address+"/").CombinedOutput()
	found := wrkResults.FindSubmatch(out)
	if err != nil || found == nil || wrkFailures.Match(out) {
		return 0, 0, errors.Join(fmt.Errorf("wrk said:\n%s", out), err)
	}
	latency, err1 := time.ParseDuration(string(found[1]))
	rate, err2 := strconv.ParseFloat(string(found[2]), 64)
	return rate / 1000, milliseconds(latency), errors.Join(err1, err2)
}
