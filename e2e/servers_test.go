package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A server is a real, unmodified one. It answers "done" to path+NAME once NAME is released.
type server struct {
	spec
	addr, path string
}

var servers = map[string]func(*testing.T, stage) server{
	"tomcat":   tomcatServer,
	"gunicorn": gunicornServer,
	"nginx":    nginxServer,
	"python":   pythonServer,
}

const slowRequests = 20

func TestServersFinishEveryRequest(t *testing.T) {
	long(t)
	for name, newServer := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, sent := loadServer(t, newServer, "2m")
			s.signal(syscall.SIGTERM)
			equal(t, "requests waited for", s.waitHook("gates").WaitingFor.Count, slowRequests)
			// The second progress line comes later than Tomcat would wait by itself.
			s.await("progress to be repeated", func() bool { return strings.Count(s.stderr(), "waiting for 20 requests") >= 2 })
			s.release("slow")

			equal(t, "requests completed", sent.completed(), slowRequests)
			s.wantExit(0)
			equal(t, "finished", s.report().Finished, slowRequests)
			equal(t, "abandoned", s.report().lost(), map[string]int{})
		})
	}
}

func TestServersOutOfTimeReportWhatWasLost(t *testing.T) {
	long(t)
	for name, newServer := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, sent := loadServer(t, newServer, "500ms")
			s.signal(syscall.SIGTERM)

			s.wantExit(124)
			equal(t, "requests completed", sent.completed(), 0)
			equal(t, "finished", s.report().Finished, 0)
			equal(t, "abandoned", s.report().lost(), map[string]int{"request": slowRequests})
			equal(t, "result of the gates", s.report().hook("gates").Result, "timeout")
			contains(t, "log", s.stderr(), "used all of the 500ms budget")
		})
	}
}

// loadServer starts the server behind a gate and puts the slow requests under way.
func loadServer(t *testing.T, newServer func(*testing.T, stage) server, timeout string) (*supervisor, requests) {
	t.Helper()
	on, gate := newStage(t), freeAddr(t)
	server := newServer(t, on)
	server.stage = on
	server.flags = []string{"--gate", gate + "=" + server.addr, "--timeout", timeout, "--kill-after", "1s"}
	s := start(t, server.spec)
	url := "http://" + gate + server.path
	s.release("first")
	equal(t, "first requests completed", send(t, url+"first", 1).completed(), 1)
	s.waitStatus("an idle gate", func(got status) bool { return got.Active.Requests == 0 })
	return s, s.holdRequests(url+"slow", slowRequests)
}

func tomcatServer(t *testing.T, _ stage) server {
	cat := newLeanTomcat(t)
	return server{spec{app: cat.command, env: cat.env}, cat.addr, "/hold.jsp?name="}
}

// With four sync workers, sixteen of the requests wait in the listen queue.
func gunicornServer(t *testing.T, _ stage) server {
	addr := freeAddr(t)
	app := []string{
		needCommand(t, "gunicorn"), "--bind", addr, "--workers", "4", "--worker-class", "sync",
		"--timeout", "120", "--chdir", testdata(t, ""), "hold:application",
	}
	return server{spec{app: app, env: []string{"PYTHONDONTWRITEBYTECODE=1"}}, addr, "/"}
}

func pythonServer(t *testing.T, _ stage) server {
	addr := freeAddr(t)
	return server{spec{app: []string{needCommand(t, "/usr/bin/python3"), testdata(t, "hold.py"), portOf(addr)}}, addr, "/"}
}

const nginxConfig = `daemon off;
pid nginx.pid;
error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server { listen %s; location / { proxy_pass http://%s; } }
}`

// nginx is slow by proxying to a backend outside the supervised tree.
func nginxServer(t *testing.T, on stage) server {
	nginx, dir, addr, backend := needCommand(t, "/usr/sbin/nginx"), tempDir(t), freeAddr(t), freeAddr(t)
	newProcess(t, []string{on.env()}, serve("-name", "backend", "-listen", backend)...).launch()
	on.waitNoted("backend started")
	config := writeFile(t, dir, "nginx.conf", fmt.Sprintf(nginxConfig, addr, backend))
	return server{spec{app: []string{nginx, "-p", dir, "-e", "stderr", "-c", config}}, addr, "/hold/"}
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	must(t, err)
	return path
}
