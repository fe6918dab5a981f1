package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A mirror is a real server with the app of ./servers/mirror, or one like it.
type mirror struct {
	server
	// h2c is where it speaks HTTP/2. One that does also has keep-alive, trailers and WebSockets.
	h2c      string
	basicH2C bool
}

func servletMirror(newServer func(*testing.T) server) func(*testing.T) mirror {
	return func(t *testing.T) mirror {
		s := newServer(t)
		return mirror{server: s, h2c: s.addr}
	}
}

func gunicornMirror(t *testing.T) mirror {
	addr := freeAddr(t)
	app := []string{needCommand(t, "gunicorn"), "--bind", addr, "--workers", "2", "--timeout", "120", "--pythonpath", testdata(t, ""), "--chdir", tempDir(t), "mirror"}
	return mirror{server: server{spec: spec{app: app, env: []string{"PYTHONDONTWRITEBYTECODE=1"}}, addr: addr}}
}

const nginxMirrorServer = `map $http_upgrade $upgrading { "" ""; default upgrade; }
server {
	listen %[1]s; listen %[2]s http2;
	root .; client_max_body_size 0; absolute_redirect off; underscores_in_headers on;
	location = /file {}
	location = /gzip { gzip on; gzip_types *; gzip_http_version 1.0; try_files /file =404; }
	location = /private { return 401 "who are you?"; }
	location /shop.Mirror/ { grpc_pass %[3]s; }
	location / {
		proxy_pass http://%[3]s; proxy_http_version 1.1; proxy_buffering off;
		proxy_set_header Host shop.example; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $upgrading;
	}
}`

// nginxMirror has a Jetty outside the supervised tree for what is not static.
func nginxMirror(t *testing.T) mirror {
	nginx, dir, addr, h2c, jetty := needCommand(t, "/usr/sbin/nginx"), tempDir(t), freeAddr(t), freeAddr(t), mirrorOn("Jetty")(t)
	newProcess(t, nil, jetty.app...).launch().await("Jetty", func() bool { return get(t, "http://"+jetty.addr).code == http.StatusOK })
	must(t, os.Chtimes(writeFile(t, dir, "file", strings.Repeat("0123456789", 10_000)), time.Time{}, time.Unix(1, 0)))
	common, _, _ := strings.Cut(nginxConfig, "server {")
	writeFile(t, dir, "nginx.conf", common+fmt.Sprintf(nginxMirrorServer, addr, h2c, jetty.addr)+"}")
	return mirror{server{spec: spec{app: []string{nginx, "-p", dir, "-e", "stderr", "-c", filepath.Join(dir, "nginx.conf")}}, addr: addr}, h2c, true}
}

// A route is a server's own address, and that of a gate before it.
type route struct {
	direct, gated string
	basic         bool // the server knows neither a request's trailers nor Expect
}

// same also has want for a part of the outcome, so that two failures cannot agree.
func (r route) same(t *testing.T, what, want string, outcome func(addr string) string) {
	t.Helper()
	direct, gated := outcome(r.direct), outcome(r.gated)
	if gated != direct || !strings.Contains(direct, want) {
		t.Errorf("%s, which should give %q\n--- directly:\n%s\n--- through the gate:\n%s", what, want, direct, gated)
	}
}

func TestAGateChangesNoOutcome(t *testing.T) {
	long(t)
	for name, newMirror := range map[string]func(*testing.T) mirror{
		"tomcat": servletMirror(mirrorOnTomcat), "jetty": servletMirror(mirrorOn("Jetty")), "nginx": nginxMirror, "gunicorn": gunicornMirror,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMirror(t)
			h1, h2 := route{m.addr, freeAddr(t), false}, route{m.h2c, freeAddr(t), m.basicH2C}
			m.flags = []string{"--gate", h1.gated + "=" + h1.direct, "--ready-url", "http://" + m.addr + "/file"}
			if m.h2c != "" {
				m.flags = append(m.flags, "--gate", h2.gated+"=h2c://"+h2.direct)
			}
			s := start(t, m.spec)

			sameOnTheWire(t, h1)
			sameForGo(t, "HTTP/1.1", h1, goClient(t, false), goClient(t, false))
			sameForGo(t, "HTTP/2 to the gate", h1, goClient(t, false), goClient(t, true))
			sameForCurl(t, h1, "--http1.1")
			sameForTheJDK(t, h1)
			if m.h2c != "" {
				sameOnOneConnection(t, h1)
				sameForWebSockets(t, h1)
				sameForGo(t, "HTTP/2", h2, goClient(t, true), goClient(t, true))
				sameForCurl(t, h2, "--http2-prior-knowledge")
				sameForGRPC(t, h2)
			}
			s.waitStatus("the gates to count nothing", func(got status) bool { return got.Active.Requests+got.Active.Sessions == 0 })
		})
	}
}
