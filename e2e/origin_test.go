package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Three addresses of the loopback network stand for three machines.
const localhost, stranger, balancer = "127.0.0.1", "127.0.0.2", "127.0.0.3"

// getFrom has headers as pairs of name and value. In the reply, PORT stands for the caller's own.
func getFrom(t *testing.T, from, url string, headers ...string) reply {
	t.Helper()
	port := ""
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).DialContext(ctx, network, addr)
		if err == nil {
			port = portOf(conn.LocalAddr().String())
		}
		return conn, err
	}
	transport := &http.Transport{DialContext: dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	request := ok(http.NewRequest(http.MethodGet, url, nil))(t)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response := ok((&http.Client{Transport: transport, Timeout: waitLimit}).Do(request))(t)
	defer response.Body.Close()
	return reply{code: response.StatusCode, body: strings.Replace(string(ok(io.ReadAll(response.Body))(t)), " "+port+" ", " PORT ", 1)}
}

// A gatedServlet answers /client with what its container says of the caller.
type gatedServlet struct {
	*supervisor
	plain, secure, direct string // URLs
}

func gateServlet(t *testing.T, app server, flags ...string) gatedServlet {
	cert, key := gateCertificate(t)
	g := gatedServlet{plain: "http://" + freeAddr(t), secure: "https://" + freeAddr(t), direct: "http://" + app.addr}
	app.flags = slices.Concat(flags, []string{"--gate", g.plain + "=" + app.addr, "--gate", g.secure + "=" + app.addr,
		"--gate-cert", cert, "--gate-key", key, "--ready-url", g.direct + "/client"})
	g.supervisor = prepare(t, app.spec)
	g.cmd.Dir = cmp.Or(app.path, g.home)
	g.launch()
	g.waitState("running")
	return g
}

func (g gatedServlet) wantManagerForLocalhostOnly() {
	equal(g.t, "the manager, for localhost", getFrom(g.t, localhost, g.plain+"/manager/html").code, http.StatusOK)
	equal(g.t, "the manager, for a stranger", getFrom(g.t, stranger, g.plain+"/manager/html", "X-Forwarded-For", localhost).code, http.StatusForbidden)
}

// javaxServlet runs in the Tomcat 9 or Jetty 10 of ./servers/plain, unless artifacts take their place.
func javaxServlet(container string, artifacts ...string) func(*testing.T) server {
	return func(t *testing.T) server {
		addr := freeAddr(t)
		app := plainApp(t, "Servlets", container, portOf(addr))
		for _, artifact := range artifacts {
			path := &app[slices.Index(app, "-cp")+1]
			*path = fetch(t, artifact) + ":" + *path
		}
		return server{spec: spec{app: app}, addr: addr}
	}
}

// shopServlet has its folder for a path.
func shopServlet(newShop func(*testing.T) *jvmServer) func(*testing.T) server {
	return func(t *testing.T) server {
		shop := newShop(t)
		_, app := shop.documented()
		return server{spec{app: app, env: shop.environment()}, shop.addr, shop.home}
	}
}

func TestAgentTellsTheServletWhoIsCalling(t *testing.T) {
	long(t)
	containers := map[string]func(*testing.T) server{
		"tomcat": mirrorOnTomcat, "jetty": mirrorOn("Jetty"), "undertow": mirrorOn("Undertow"),
		"tomcat 9": javaxServlet("tomcat"), "jetty 10": javaxServlet("jetty"),
	}
	if *matrix {
		containers["wildfly"], containers["wildfly 31"] = shopServlet(wildflyShop(latestWildFly)), shopServlet(wildflyShop("31.0.1.Final"))
		containers["spring boot"], containers["spring boot on jetty"] = shopServlet(springShop()), shopServlet(springShop("--shop.jetty=true"))
		var jetty9 []string
		for _, part := range strings.Fields("servlet server security http io util") {
			jetty9 = append(jetty9, "org.eclipse.jetty:jetty-"+part+":9.4.57.v20241219:jar")
		}
		containers["jetty 9"] = javaxServlet("jetty", jetty9...)
	}
	for name, newServer := range containers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := gateServlet(t, newServer(t), agentFlags(t, "--trusted-proxies", balancer+"/32")...)
			const header = "Fwdsupervisor-Client"
			forged := localhost + " 1 https " + strings.Repeat("0", 64)
			sees := func(what, want string, got reply) {
				t.Helper()
				equal(t, what, strings.NewReplacer("[", "", "]", "").Replace(got.body), want+"/client null")
			}
			sees("over TLS", "127.0.0.2 127.0.0.2 PORT https true https://shop.example", getFrom(t, stranger, g.secure+"/client", "Host", "shop.example"))
			sees("the next caller", "127.0.0.1 127.0.0.1 PORT http false "+g.plain, getFrom(t, localhost, g.plain+"/client"))
			sees("a caller's own claims", "127.0.0.2 127.0.0.2 PORT http false "+g.plain,
				getFrom(t, stranger, g.plain+"/client", header, forged, "Connection", header, "X-Forwarded-For", localhost, "X-Forwarded-Proto", "https"))
			sees("a balancer's", "2001:db8:0:0:0:0:0:7 2001:db8:0:0:0:0:0:7 0 https true https://shop.example",
				getFrom(t, balancer, g.plain+"/client", "Host", "shop.example", "X-Forwarded-For", "2001:db8::7", "X-Forwarded-Proto", "https"))
			for _, claim := range []string{forged, "", "nonsense"} {
				sees("past the gate, the claim "+claim, "127.0.0.2 127.0.0.2 PORT http false "+g.direct, getFrom(t, stranger, g.direct+"/client", header, claim))
			}
			if name == "tomcat" {
				g.wantManagerForLocalhostOnly()
			}
			g.signal(syscall.SIGTERM)
			equal(t, "a key in the output", regexp.MustCompile(`[0-9a-f]{64}`).FindString(g.wantExit(0).stderr()+g.stdout()), "")
		})
	}
}

func TestTomcatsValveTellsItWhoIsCalling(t *testing.T) {
	long(t)
	const place = "conf/Catalina/localhost/context.xml.default"
	page := readFile(t, "../docs/tomcat.md")
	valve := regexp.MustCompile("(?s)```xml\n(.*?)```").FindStringSubmatch(page)[1]
	contains(t, "the page", page, "`"+place+"`")
	contains(t, "the example image", readFile(t, "../docker/tomcat/Dockerfile"), "COPY "+filepath.Base(place)+" "+filepath.Dir(place)+"/\n")
	contains(t, "the example image's file", readFile(t, "../docker/tomcat/"+filepath.Base(place)), valve)
	withValve := func(t *testing.T, valve string, flags ...string) gatedServlet {
		t.Parallel()
		cat := newMirrorTomcat(t)
		writeFile(t, cat.base, place, valve)
		return gateServlet(t, cat.asServer(), flags...)
	}
	t.Run("as it is", func(t *testing.T) {
		g := withValve(t, valve)
		got := getFrom(t, stranger, g.plain+"/client", "X-Forwarded-For", localhost, "X-Forwarded-Proto", "https")
		contains(t, "what the servlet sees", got.body, "127.0.0.2 127.0.0.2 ", " http false "+g.plain+"/client")
		g.wantManagerForLocalhostOnly()
	})
	t.Run("with TLS", func(t *testing.T) {
		g := withValve(t, strings.Replace(valve, ` protocolHeader=""`, "", 1), "--trusted-proxies", balancer+"/32")
		contains(t, "over TLS", getFrom(t, stranger, g.secure+"/client").body, "127.0.0.2 127.0.0.2 ", " https true https://127.0.0.1/client")
		contains(t, "without", getFrom(t, stranger, g.plain+"/client", "X-Forwarded-Proto", "https").body, " http false ")
	})
}
