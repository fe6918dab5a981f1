package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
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

const holdServlet = `
import jakarta.servlet.http.*;
import java.nio.file.*;

public class Hold extends HttpServlet {
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws java.io.IOException {
        Path stage = Path.of(System.getenv("TESTAPP_STAGE"));
        String name = request.getParameter("name");
        Files.writeString(stage.resolve("journal"), name + " began\n", StandardOpenOption.APPEND);
        while (Files.exists(stage) && !Files.exists(stage.resolve(name + ".released"))) {
            java.util.concurrent.locks.LockSupport.parkNanos(100_000_000);
        }
        response.getWriter().print("done");
    }
}`

var compileHold = sync.OnceValues(func() (string, error) { return compileServlet("Hold", holdServlet) })

// newLeanTomcat is newTomcat with a compiled servlet for the page, which starts in a third of the time.
func newLeanTomcat(t *testing.T) tomcat {
	t.Helper()
	cat := newTomcat(t)
	cat.serveOnly(t, compileHold, "/hold.jsp")
	return cat
}

// compileServlet returns the path of the class file.
func compileServlet(name, text string) (string, error) {
	source := filepath.Join(binDir, name+".java")
	if err := os.WriteFile(source, []byte(text), 0o644); err != nil {
		return "", err
	}
	javac := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-XDstringConcat=inline", "-proc:none", "-cp", "/usr/share/tomcat10/lib/*", source)
	if out, err := javac.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot compile %s: %w\n%s", name, err, out)
	}
	return filepath.Join(binDir, name+".class"), nil
}

const leanWebXML = `<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0" metadata-complete="true">
<absolute-ordering/>
<servlet><servlet-name>s</servlet-name><servlet-class>%s</servlet-class></servlet>
<servlet-mapping><servlet-name>s</servlet-name><url-pattern>%s</url-pattern></servlet-mapping>
</web-app>`

// serveOnly puts one servlet in the place of the JSP engine, whose start is slow.
func (cat *tomcat) serveOnly(t *testing.T, compile func() (string, error), path string) {
	t.Helper()
	needCommand(t, "javac")
	class := ok(compile())(t)
	name := filepath.Base(class)
	writeFile(t, cat.base, "webapps/ROOT/WEB-INF/classes/"+name, readFile(t, class))
	writeFile(t, cat.base, "conf/web.xml", fmt.Sprintf(leanWebXML, strings.TrimSuffix(name, ".class"), path))
	writeFile(t, cat.base, "conf/context.xml", `<Context containerSciFilter="."><JarScanner scanClassPath="false"/></Context>`)
	cat.env = append(cat.env, "JAVA_OPTS=-Xmx64m -XX:CompileThresholdScaling=10 -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote")
}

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
