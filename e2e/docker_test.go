package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// dockerCommand keeps the settings that lead the client to its engine.
func dockerCommand(t *testing.T, args ...string) *process {
	t.Helper()
	return newProcess(t, os.Environ(), append([]string{"docker"}, args...)...)
}

// docker runs a command that must succeed, and returns its output.
func docker(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(dockerCommand(t, args...).launch().wantExit(0).stdout())
}

// dockerName is a name for an image or container that is removed when the test ends.
func dockerName(t *testing.T, kind string) string {
	name := "fwdsupervisor-e2e-" + strings.ToLower(rand.Text())
	t.Cleanup(func() { _ = exec.Command("docker", kind, "rm", "--force", name).Run() })
	return name
}

// supervisorImage builds docker/Dockerfile as `make image` does.
func supervisorImage(t *testing.T) string {
	t.Helper()
	if err := exec.Command("docker", "version").Run(); err != nil {
		t.Skipf("needs a Docker engine: %v", err)
	}
	context, image := tempDir(t), dockerName(t, "image")
	for _, name := range []string{".dockerignore", "LICENSE", "docker/Dockerfile"} {
		writeFile(t, context, name, readFile(t, "../"+name))
	}
	must(t, os.Mkdir(filepath.Join(context, "bin"), 0o755))
	must(t, os.Link(binary, filepath.Join(context, "bin/fwdsupervisor")))
	docker(t, "build", "--no-cache", "-f", filepath.Join(context, "docker/Dockerfile"), "-t", image, context)
	return image
}

// emptyImage, run with hostMounts, stands in for a distribution's image, so that
// none has to be pulled or copied.
func emptyImage(t *testing.T, path string) string {
	t.Helper()
	root, archive, image := tempDir(t), filepath.Join(tempDir(t), "root.tar"), dockerName(t, "image")
	must(t, os.Mkdir(filepath.Join(root, "tmp"), 0o777))
	newProcess(t, nil, "tar", "-C", root, "-cf", archive, ".").launch().wantExit(0)
	docker(t, "import", "--change", "ENV PATH="+path, archive, image)
	return image
}

// hostMounts lend a container this machine's programs.
func hostMounts(t *testing.T) (mounts []string) {
	t.Helper()
	for _, pattern := range []string{"/bin", "/lib*", "/usr/bin", "/usr/lib*", "/usr/share", "/etc/alternatives", "/etc/java*"} {
		dirs, err := filepath.Glob(pattern)
		must(t, err)
		for _, dir := range dirs {
			mounts = append(mounts, "-v", dir+":"+dir+":ro")
		}
	}
	return mounts
}

// A container is an attached `docker run`, which ends as the container does.
type container struct {
	*process
	stage
	t    *testing.T
	name string
}

// newContainer shares a stage and the test app with the container, under their own paths.
func newContainer(t *testing.T, args ...[]string) *container {
	t.Helper()
	c := &container{t: t, name: dockerName(t, "container"), stage: newStage(t)}
	run := []string{"run", "--name", c.name, "--pull=never", "-e", c.env(), "-v", c.dir + ":" + c.dir, "-v", testApp + ":" + testApp + ":ro"}
	c.process = dockerCommand(t, append(run, slices.Concat(args...)...)...)
	return c
}

func (c *container) exec(argv ...string) *process {
	c.t.Helper()
	return dockerCommand(c.t, append([]string{"exec", c.name}, argv...)...).launch()
}

func (c *container) waitHealth(health string) {
	c.t.Helper()
	c.await("the container to be "+health, func() bool {
		got, err := exec.Command("docker", "container", "inspect", "-f", "{{.State.Health.Status}}", c.name).Output()
		return err == nil && strings.TrimSpace(string(got)) == health
	})
}

func TestDockerStopLetsTheExampleTomcatFinishItsRequests(t *testing.T) {
	long(t)
	supervisor, tomcat := supervisorImage(t), newTomcat(t)
	base := emptyImage(t, filepath.Dir(tomcat.command[0])+":/usr/local/bin:/usr/bin:/bin")
	image := dockerName(t, "image")
	docker(t, "build", "--build-arg", "SUPERVISOR_IMAGE="+supervisor, "--build-arg", "BASE_IMAGE="+base, "-t", image, "../docker/tomcat")

	config := readFile(t, filepath.Join(tomcat.base, "conf/server.xml"))
	writeFile(t, tomcat.base, "conf/server.xml", strings.ReplaceAll(config, `"`+portOf(tomcat.addr)+`"`, `"8080"`))
	gate := freeAddr(t)
	flags := []string{"--stop-timeout=60", "--health-interval=500ms", "-p", gate + ":8000", "-v", tomcat.base + ":" + tomcat.base}
	for _, variable := range tomcat.env {
		flags = append(flags, "-e", variable)
	}
	c := newContainer(t, hostMounts(t), flags, []string{image})
	c.launch()
	c.waitHealth("healthy")
	sent := send(t, "http://"+gate+"/hold.jsp?name=order", 20)
	c.await("Tomcat to have the requests", func() bool { return c.timesNoted("order began") == 20 })

	stop := dockerCommand(t, "stop", c.name).launch()
	c.waitLog("waiting for 20 requests")
	// By itself Tomcat would wait for two seconds.
	throughout(t, 3*time.Second, "the requests are under way", func() bool { return len(sent) == 0 })
	c.release("order")
	equal(t, "requests completed", sent.completed(), 20)
	stop.wantExit(0)
	c.wantExit(0)
}

func TestScratchImage(t *testing.T) {
	long(t)
	image := supervisorImage(t)
	run := []string{"--network=none", image, "run", "--"}

	for user, name := range map[string]string{"0": "root", "1234": "an unknown user"} {
		t.Run("exec stop gets the exit code on a read-only root as "+name, func(t *testing.T) {
			t.Parallel()
			c := newContainer(t, []string{"--read-only", "--user", user}, run, serve("-exit", "7"))
			c.launch()
			c.await("the app to start", func() bool { return c.noted("app started") })
			c.exec("/fwdsupervisor", "stop").wantExit(7)
			c.wantExit(7)
		})
	}

	t.Run("the health check follows a drain", func(t *testing.T) {
		t.Parallel()
		c := newContainer(t, []string{"--health-interval=500ms", "--health-retries=1"}, run, serve())
		c.launch()
		c.waitHealth("healthy")
		c.exec("/fwdsupervisor", "drain").wantExit(0)
		c.waitHealth("unhealthy")
		c.exec("/fwdsupervisor", "resume").wantExit(0)
		c.waitHealth("healthy")
	})

	t.Run("the app has the terminal and gets one Ctrl-C", func(t *testing.T) {
		t.Parallel()
		keyboard, terminal, err := pty.Open()
		must(t, err)
		defer keyboard.Close()
		defer terminal.Close()
		c := newContainer(t, []string{"-it"}, run, serve("-read"))
		c.cmd.Stdin = terminal
		c.launch()
		c.await("the app to start", func() bool { return c.noted("app started") })
		_, err = keyboard.WriteString("hello\n")
		must(t, err)
		c.waitNoted("app read hello")
		_, err = keyboard.WriteString("\x03")
		must(t, err)
		c.wantExit(0)
		equal(t, "stop signals", c.timesNoted("app got SIGINT")+c.timesNoted("app got SIGTERM"), 1)
	})

	t.Run("orphans are reaped", func(t *testing.T) {
		t.Parallel()
		c := newContainer(t, hostMounts(t), run, serve())
		c.launch()
		c.await("the app to start", func() bool { return c.noted("app started") })
		// The shell exits at once, which leaves its child to PID 1.
		orphan := strings.TrimSpace(c.exec("/bin/sh", "-c", `"$0" hold orphan >/dev/null 2>&1 & echo $!`, testApp).wantExit(0).stdout())
		contains(t, "the orphan's status", c.exec("/bin/cat", "/proc/"+orphan+"/status").wantExit(0).stdout(), "PPid:\t1\n")
		c.release("orphan")
		c.await("the orphan to be reaped", func() bool { return c.exec("/bin/sh", "-c", "! test -e /proc/"+orphan).wait() == 0 })
	})
}
