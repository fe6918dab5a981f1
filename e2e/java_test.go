package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

var javaJars = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("../scripts/java-classpath").CombinedOutput()
	return strings.TrimSpace(string(out)), err
})

// compileJava builds the client, its scenarios, the example, the manual's classes and those of testdata, and returns their class path.
var compileJava = sync.OnceValues(func() (string, error) {
	jars, _ := javaJars()
	classes := filepath.Join(binDir, "java")
	sources, err := extractJava("../docs/java.md", classes)
	if err != nil {
		return "", err
	}
	for _, dir := range []string{"client/java/src/main/java/io/github/fwdsupervisor", "client/java/e2e", "examples/xa", "e2e/testdata"} {
		found, _ := filepath.Glob(filepath.Join("..", dir, "*.java"))
		sources = append(sources, found...)
	}
	flags := []string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-Xlint:all", "-Werror", "-cp", jars, "-d", classes}
	if out, err := exec.Command("javac", slices.Concat(flags, sources)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot compile the Java sources: %w\n%s", err, out)
	}
	return classes + ":" + jars, nil
})

func extractJava(page, dir string) (files []string, err error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, block := range regexp.MustCompile("(?s)```java\n(.*?public class (\\w+).*?)```").FindAllSubmatch(text, -1) {
		file := filepath.Join(dir, string(block[2])+".java")
		if err := os.WriteFile(file, block[1], 0o644); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// javaApp is the command line of a JVM that has all those classes.
func javaApp(t *testing.T, args ...string) []string {
	t.Helper()
	needCommand(t, "javac")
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

// runScenarios runs a class of client/java/e2e, and checks that every one of its tests passed.
func runScenarios(t *testing.T, class string, spec spec) {
	t.Helper()
	spec.app = javaApp(t, "io.github.fwdsupervisor.Scenarios", class)
	s := prepare(t, spec)
	s.cmd.Dir = s.home
	s.launch().wantExit(0)
	source := readFile(t, "../client/java/e2e/"+class+".java")
	equal(t, "scenarios passed", strings.Count(s.stdout(), "ok "), strings.Count(source, "\n  public void "))
}

func TestJavaLocks(t *testing.T) {
	long(t)
	runScenarios(t, "LockScenarios", spec{program: binary, yaml: "lock-pools: {brief: {timeout: 50ms}}"})
}

func TestJavaLink(t *testing.T) {
	long(t)
	runScenarios(t, "LinkScenarios", backdrop())
}

func TestJavaJTA(t *testing.T) {
	long(t)
	pg := testpg.New(t, testpg.Options{})
	testpg.Connect(t, pg.URL(), "CREATE TABLE items (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	runScenarios(t, "JtaScenarios", spec{program: binary, env: []string{"JDBC_URL=" + jdbcURL(pg)}})
}

func TestJavaManualsExample(t *testing.T) {
	long(t)
	s := prepare(t, spec{program: binary, app: javaApp(t, "Example")})
	s.launch().wantExit(0)
	equal(t, "output", s.stdout(), `{"plan":"gold"}`+"\n")
}
