package e2e

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

var javaJars = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("../scripts/java-classpath").CombinedOutput()
	return strings.TrimSpace(string(out)), err
})

// compileJava builds the example and the classes of testdata, and returns their class path.
var compileJava = sync.OnceValues(func() (string, error) {
	jars, _ := javaJars()
	classes := filepath.Join(binDir, "java")
	args := []string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-Xlint:all", "-Werror", "-cp", jars, "-d", classes}
	for _, dir := range []string{"../examples/xa", "testdata"} {
		sources, _ := filepath.Glob(filepath.Join(dir, "*.java"))
		args = append(args, sources...)
	}
	if out, err := exec.Command("javac", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot compile the Java sources: %w\n%s", err, out)
	}
	return classes + ":" + jars, nil
})

// besideAgent is the path of another file that `make java` makes.
func besideAgent(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(filepath.Dir(agentJar(t)), name)
}

// javaApp is the command line of a JVM that has all those classes.
func javaApp(t *testing.T, args ...string) []string {
	t.Helper()
	needCommand(t, "javac")
	agentJar(t)
	if out, err := javaJars(); err != nil {
		missing(t, "jars: "+out)
	}
	classPath, err := compileJava()
	must(t, err)
	return append([]string{needCommand(t, "java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath}, args...)
}

func jdbcURL(pg *testpg.Server) string {
	return fmt.Sprintf("jdbc:postgresql://%s/postgres?user=%s", pg.Addr(), testpg.User)
}

// TestJavaJUnit runs the tests of the client and the starter, with the servers without which some are skipped.
func TestJavaJUnit(t *testing.T) {
	long(t)
	agentJar(t)
	env := []string{
		"MAVEN_OPTS=" + quickJVM,
		"JDBC_URL=" + jdbcURL(testpg.New(t, testpg.Options{})),
		fmt.Sprint("REDIS_PORT=", testredis.New(t, testredis.Options{}).Port()),
		"DIRECTORY_FILE=" + directoryFile(t),
		"FREE_ADDRESSES=" + freeAddr(t) + "," + freeAddr(t),
	}
	complete := regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`)
	test := func(more ...string) {
		out := slowly(t, "..", env, append([]string{"mvn", "-B", "-ntp", "-Dstyle.color=never", "-pl", "client/java,client/spring", "test",
			"-DskipTests=false", "-Dfwdsupervisor.binary=" + binary}, more...)...)
		if len(complete.FindAllString(out, -1)) != 2 {
			t.Errorf("not both modules ran all their tests:\n%s", out)
		}
	}
	test()
	if *matrix {
		test("-Pboot4")
	}
}

func TestJavaJarsHaveOnlyTheirOwnPackages(t *testing.T) {
	long(t)
	for _, name := range []string{"fwdsupervisor-client", "fwdsupervisor-spring-boot-starter"} {
		for suffix, kind := range map[string]string{"": ".class", "-sources": ".java", "-javadoc": ".html"} {
			jar := ok(zip.OpenReader(besideAgent(t, name+suffix+".jar")))(t)
			own := 0
			for _, file := range jar.File {
				if strings.Contains(file.Name, "io/github/fwdsupervisor/") && strings.HasSuffix(file.Name, kind) {
					own++
				} else if strings.HasSuffix(file.Name, ".class") || strings.HasPrefix(file.Name, "META-INF/services/") {
					t.Errorf("%s%s.jar has %s", name, suffix, file.Name)
				}
			}
			equal(t, name+suffix+".jar has files of "+kind, own > 0, true)
			must(t, jar.Close())
		}
	}
}

func TestJavaExampleOfTheRelease(t *testing.T) {
	long(t)
	s := prepare(t, spec{program: binary, app: javaApp(t, "Example")})
	s.launch().wantExit(0)
	equal(t, "output", s.stdout(), `{"plan":"gold"}`+"\n")
}

// checkJavaSample finds the sample's lines, in order, in a file that a test runs.
func checkJavaSample(t *testing.T, sample string) {
	found := false
	for _, root := range []string{"../client/java/src/test", "../client/spring/src/test", "testdata"} {
		must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			found = found || strings.HasSuffix(path, ".java") && hasLines(readFile(t, path), sample)
			return err
		}))
	}
	if !found {
		t.Errorf("no Java test has:\n%s", sample)
	}
}

func hasLines(text, sample string) bool {
	lines := strings.Split(text, "\n")
	for wanted := range strings.Lines(sample) {
		at := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == strings.TrimSpace(wanted) })
		if at < 0 {
			return false
		}
		lines = lines[at+1:]
	}
	return true
}

// checkDependencySample wants the coordinates that the starter is built with.
func checkDependencySample(t *testing.T, sample string) {
	coordinates := strings.TrimSuffix(strings.TrimPrefix(sample, "<dependency>\n"), "</dependency>\n")
	contains(t, "the starter's POM", readFile(t, "../client/spring/pom.xml"), coordinates)
}
