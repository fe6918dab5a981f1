package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var composeServers = []string{"server1", "server2", "server3"}

// A composition is docker/compose.yaml, with this machine's programs in place of the public images.
type composition struct {
	stage
	t             *testing.T
	project, addr string
	command, env  []string
}

func newComposition(t *testing.T) *composition {
	t.Helper()
	supervisor := supervisorImage(t)
	c := &composition{t: t, stage: newStage(t), addr: freeAddr(t), project: "fwdsupervisor-e2e-" + strings.ToLower(rand.Text())}
	if c.command = []string{"docker", "compose"}; exec.Command("docker", "compose", "version").Run() != nil {
		c.command = []string{needCommand(t, "docker-compose")}
	}
	needCommand(t, "redis-server")
	needCommand(t, "/usr/sbin/haproxy")
	base := emptyImage(t, "/usr/share/tomcat10/bin:/usr/local/bin:/usr/sbin:/usr/bin:/bin")
	c.env = []string{
		"COMPOSE_PROJECT_NAME=" + c.project, "COMPOSE_FILE=compose.yaml:" + c.override(), "COMPOSE_HTTP_TIMEOUT=300", "LISTEN=" + c.addr,
		"IMAGE=" + supervisor, "APP_IMAGE=" + dockerName(t, "image"), "BASE_IMAGE=" + base, "REDIS_IMAGE=" + base, "HAPROXY_IMAGE=" + base,
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.compose("logs", "--no-color", "--tail=60"))
		}
		c.compose("down", "--volumes", "--timeout=0")
	})
	return c
}

// override lends the containers their programs, and keeps their DNS queries on this machine.
func (c *composition) override() string {
	mounts := slices.DeleteFunc(hostMounts(c.t), func(word string) bool { return word == "-v" })
	mounts = append(mounts, "/usr/sbin:/usr/sbin:ro")
	services := map[string]object{"locator1": {}, "locator2": {}, "redis": {"volumes": mounts}, "haproxy": {"volumes": mounts}}
	for i, cat := range orderTomcats(c.t, composeServers...) {
		config := readFile(c.t, filepath.Join(cat.base, "conf/server.xml"))
		writeFile(c.t, cat.base, "conf/server.xml", strings.ReplaceAll(config, `"`+portOf(cat.addr)+`"`, `"8080"`))
		services[composeServers[i]] = object{
			"volumes":     append([]string{cat.base + ":" + cat.base, c.dir + ":" + c.dir}, mounts...),
			"environment": append(cat.env, c.stage.env()),
			"healthcheck": object{"interval": "3s", "start_period": "6m"},
		}
	}
	for _, service := range services {
		service["dns"] = "127.0.0.1"
	}
	services["setup"] = object{"volumes": mounts}
	return writeFile(c.t, tempDir(c.t), "override.yaml", string(ok(yaml.Marshal(object{"services": services}))(c.t)))
}

func (c *composition) compose(args ...string) string {
	c.t.Helper()
	return slowly(c.t, "../docker", c.env, slices.Concat(c.command, args)...)
}

func (c *composition) up() {
	c.t.Helper()
	slowly(c.t, "..", c.env, "make", "--assume-old=image", "cluster-up")
	eventually(c.t, "haproxy to forward", func() bool { return get(c.t, "http://"+c.addr).code == http.StatusNotFound })
	c.waitAlive("locator1 locator2 server1 server2 server3")
}

func (c *composition) container(service string) string {
	c.t.Helper()
	return docker(c.t, "ps", "-aq", "-f", "label=com.docker.compose.project="+c.project, "-f", "label=com.docker.compose.service="+service)
}

func (c *composition) cli(server string, args ...string) string {
	c.t.Helper()
	return docker(c.t, append([]string{"exec", c.container(server), "fwdsupervisor"}, args...)...)
}

func (c *composition) waitAlive(names string) {
	c.t.Helper()
	eventually(c.t, "the live members to be "+names, func() bool {
		var live []string
		for _, row := range decode[[]memberRow](c.t, c.cli("server1", "members", "--json")) {
			if row.State != "failed" && row.State != "left" {
				live = append(live, row.Name)
			}
		}
		slices.Sort(live)
		return strings.Join(live, " ") == names
	})
}

func (c *composition) lockToken(server string) int {
	c.t.Helper()
	return ok(strconv.Atoi(c.cli(server, "lock", "stock", "--", "printenv", "FWDSUPERVISOR_LOCK_TOKEN")))(c.t)
}

func (c *composition) load() *orders {
	c.t.Helper()
	writeFile(c.t, c.dir, "orders", "")
	traffic := newOrders(c.t, c.stage)
	traffic.sendTo(c.addr, 4)
	for _, server := range composeServers {
		traffic.waitServedBy(server)
	}
	return traffic
}

// downUnder allows orders to be refused, but none that ran to go unanswered.
func (c *composition) downUnder(traffic *orders) {
	c.t.Helper()
	var exits []*process
	for _, service := range append([]string{"haproxy", "locator2"}, composeServers...) {
		exits = append(exits, dockerCommand(c.t, "wait", c.container(service)).launch())
	}
	go func() {
		<-exits[0].done
		traffic.stop()
	}()
	slowly(c.t, "..", c.env, "make", "cluster-down")
	for _, exit := range exits[1:] {
		equal(c.t, "a member's exit code", exit.wantExit(0).stdout(), "0\n")
	}
	traffic.stop()
	equal(c.t, "orders that ran", len(strings.Fields(readFile(c.t, traffic.records))), traffic.sent-len(traffic.failures))
}

func TestComposeClusterUnderLoad(t *testing.T) {
	long(t)
	c := newComposition(t)
	c.up()
	c.cli("server2", "directory", "set", "/server/default/motto", "kept")
	traffic := c.load()

	docker(t, "kill", c.container("locator1"))
	c.compose("restart", "server2")
	traffic.waitServedBy("server2")
	c.waitAlive("locator2 server1 server2 server3")
	token := c.lockToken("server2")
	traffic.waitServedBy("server3") // Fails if any order has.

	c.downUnder(traffic)
	c.up()
	traffic = c.load()
	equal(t, "the directory's value", c.cli("server3", "directory", "get", "/server/default/motto"), "kept")
	equal(t, "the lock's token rose", c.lockToken("server3") > token, true)
	traffic.wantEachRunOnce()
}

func TestKubernetesExamplePassesCheck(t *testing.T) {
	t.Parallel()
	type probe struct {
		Get struct{ Port int } `yaml:"httpGet"`
	}
	type pod struct {
		Grace    int `yaml:"terminationGracePeriodSeconds"`
		Security struct {
			Group int `yaml:"fsGroup"`
		} `yaml:"securityContext"`
		Containers []struct {
			Name  string
			Args  []string
			Live  probe `yaml:"livenessProbe"`
			Ready probe `yaml:"readinessProbe"`
		}
	}
	dir := tempDir(t)
	writeFile(t, dir, "key", strings.Repeat("s", 32))
	relocate := strings.NewReplacer("=/secret/", "="+dir+"/", "=/data", "="+dir, "=/dev/", "="+dir+"/")
	documents := yaml.NewDecoder(strings.NewReader(relocate.Replace(readFile(t, "../docker/kubernetes.yaml"))))
	var checked []string
	for {
		var document struct {
			Spec struct{ Template struct{ Spec pod } }
		}
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		pod := document.Spec.Template.Spec
		for _, c := range pod.Containers {
			contains(t, c.Name, strings.Join(c.Args, " "), fmt.Sprintf("--grace-period=%ds ", pod.Grace),
				fmt.Sprintf("--http=:%d ", c.Live.Get.Port), fmt.Sprintf("--http=:%d ", c.Ready.Get.Port))
			equal(t, c.Name+" has an fsGroup", pod.Security.Group > 0, true)
			if end := slices.Index(c.Args, "--"); end >= 0 {
				contains(t, c.Name, strings.Join(c.Args, " "), "--service="+c.Name+" ")
				c.Args = c.Args[:end]
			}
			newProcess(t, []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}, append([]string{binary, "check"}, c.Args...)...).launch().wantExit(0)
			checked = append(checked, c.Name)
		}
	}
	equal(t, "containers", checked, []string{"locator", "shop", "shop-xa"})
}
