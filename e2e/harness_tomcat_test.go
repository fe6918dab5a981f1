package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// A tomcat is a private instance of Debian's Tomcat 10, not yet started. It
// answers "done" to /hold.jsp?name=NAME once NAME is released on the stage
// that its environment names. The first request compiles the page.
type tomcat struct {
	addr    string
	base    string // CATALINA_BASE
	env     []string
	command []string
}

const holdPage = `<%@ page session="false" import="java.nio.file.*" %><%
Path stage = Path.of(System.getenv("TESTAPP_STAGE"));
String name = request.getParameter("name");
Files.writeString(stage.resolve("journal"), name + " began\n", StandardOpenOption.APPEND);
while (Files.exists(stage) && !Files.exists(stage.resolve(name + ".released"))) Thread.sleep(50);
%>done`

func newTomcat(t *testing.T) tomcat {
	t.Helper()
	create := needCommand(t, "tomcat10-instance-create")
	catalina := needCommand(t, "/usr/share/tomcat10/bin/catalina.sh")
	addr, base := freeAddr(t), filepath.Join(tempDir(t), "tomcat")
	newProcess(t, nil, create, "-p", portOf(addr), "-c", portOf(freeAddr(t)), base).launch().wantExit(0)

	connector := `<Connector port="` + portOf(addr) + `"`
	config := readFile(t, filepath.Join(base, "conf/server.xml"))
	contains(t, "server.xml", config, connector)
	writeFile(t, base, "conf/server.xml", strings.ReplaceAll(config, connector, connector+` address="127.0.0.1"`))
	writeFile(t, base, "webapps/ROOT/hold.jsp", holdPage)
	return tomcat{
		addr:    addr,
		base:    base,
		env:     []string{"CATALINA_BASE=" + base, "CATALINA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
		command: []string{catalina, "run"},
	}
}
