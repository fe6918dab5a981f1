package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mirrorOn runs the servlet of ./servers/mirror in an embedded server: Jetty or Undertow.
func mirrorOn(name string) func(*testing.T) server {
	return func(t *testing.T) server {
		addr, jars := freeAddr(t), built(t, "mirror/target/dependency")
		args := []string{"-cp", built(t, "mirror/target/classes") + ":" + jars + "/*", "shop.On" + name, portOf(addr)}
		return server{spec: spec{app: slices.Concat([]string{needCommand(t, "java")}, strings.Fields(quickJVM), args)}, addr: addr}
	}
}

// newMirrorTomcat has that servlet, h2c, and a /manager that admits only 127.0.0.1, with the valve that the real one uses.
func newMirrorTomcat(t *testing.T) tomcat {
	cat := newLeanTomcat(t)
	must(t, os.MkdirAll(filepath.Join(cat.base, "lib"), 0o755))
	must(t, os.Symlink(built(t, "mirror/target/shop-mirror.jar"), filepath.Join(cat.base, "lib/mirror.jar")))
	writeFile(t, cat.base, "conf/web.xml", fmt.Sprintf(leanWebXML, "shop.Mirror", "/*"))
	writeFile(t, cat.base, "webapps/manager/META-INF/context.xml",
		`<Context><Valve className="org.apache.catalina.valves.RemoteAddrValve" allow="127\.0\.0\.1"/></Context>`)
	replaceIn(t, cat.base, "conf/context.xml", `containerSciFilter="."`, `containerSciFilter="Jasper"`)
	writeFile(t, cat.base, "conf/server.xml", fmt.Sprintf(mirrorServerXML, portOf(cat.addr)))
	return cat
}

// Tomcat would take the small frames of gRPC for an attack.
const mirrorServerXML = `<Server port="-1"><Service name="Catalina">
<Connector address="127.0.0.1" port="%s" allowedTrailerHeaders="x-sum"><UpgradeProtocol className="org.apache.coyote.http2.Http2Protocol" overheadDataThreshold="0" overheadWindowUpdateThreshold="0"/></Connector>
<Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine>
</Service></Server>`

func (cat tomcat) asServer() server {
	return server{spec: spec{app: cat.command, env: cat.env}, addr: cat.addr}
}

func mirrorOnTomcat(t *testing.T) server { return newMirrorTomcat(t).asServer() }
