package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

const redisPassword = "s3cret-of-redis"

func branch(name string, children ...string) string {
	return fmt.Sprintf("<node class=\"container\" name=%q>\n%s</node>\n", name, strings.Join(children, ""))
}

func leaf(class, name, value string) string {
	return fmt.Sprintf("<node class=%q name=%q><node-attribute name=\"value\" value=%q/></node>\n", class, name, value)
}

// directoryXML has these nodes under /server.
func directoryXML(servers ...string) string {
	return "<directory>\n" + branch("server", servers...) + "</directory>\n"
}

func directoryFile(t *testing.T, servers ...string) string {
	return writeFile(t, tempDir(t), "directory.xml", directoryXML(servers...))
}

func clusterMode(locators ...string) string {
	var geode []string
	for i, addr := range locators {
		geode = append(geode, leaf("string", fmt.Sprint("locatorHost", i+1), "127.0.0.1"), leaf("integer", fmt.Sprint("locatorPort", i+1), portOf(addr)))
	}
	return branch("default", leaf("boolean", "cluster-mode", "TRUE"), branch("geode", geode...))
}

// directory runs a command that must succeed, and returns its output.
func (s *supervisor) directory(args ...string) string {
	s.t.Helper()
	return s.cli(append([]string{"directory"}, args...)...).wantExit(0).stdout()
}

func (s *supervisor) directoryFails(message string, args ...string) {
	s.t.Helper()
	contains(s.t, "the error", s.cli(append([]string{"directory"}, args...)...).wantExit(125).stderr(), message)
}

func (s *supervisor) stopCleanly() {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
}

func wantNoRedisPassword(t *testing.T, texts ...string) {
	t.Helper()
	if all := strings.Join(texts, "\n"); strings.Contains(all, redisPassword) {
		t.Errorf("the password is in:\n%s", all)
	}
}

func TestDirectoryCommands(t *testing.T) {
	t.Parallel()
	file := directoryFile(t)
	s := start(t, spec{flags: []string{"--directory", file, "--name", "here"}})
	watch := s.cli("directory", "watch")
	watch.await("the watch to begin", func() bool { return watch.stdout() == "0 /\n" })

	const awkward = "-X<a href=\"b\"> & 'c'\n\td"
	equal(t, "set", s.directory("set", "/a/n", "-5", "--class", "integer", "--version", "0"), "version 1\n")
	equal(t, "set", decode[object](t, s.directory("set", "/a/text", "--json", awkward)), object{"version": 2.0})
	equal(t, "get", s.directory("get", "/a/text"), awkward+"\n")
	equal(t, "class", decode[object](t, s.directory("get", "/a/n", "--json"))["class"], "integer")
	contains(t, "list", s.directory("list", "/a"), "n     integer  0         -5\n")
	contains(t, "list", s.directory("list"), "server")
	s.directoryFails("an integer is a whole number", "set", "/a/n", "five")
	s.directoryFails("nearest known flag is --json", "set", "/a/n", "--jsno")
	s.directoryFails("at version 2, not 1", "delete", "/a", "--version", "1")
	s.directoryFails("no value", "get", "/a")

	exported := filepath.Join(s.home, "export.xml")
	s.directory("export", exported)
	equal(t, "export", readFile(t, exported), readFile(t, file))
	equal(t, "delete", s.directory("delete", "/a", "--version=2"), "version 3\n")
	s.directoryFails("has no /a/n", "get", "/a/n")
	s.directoryFails("--force", "import", exported)
	s.directoryFails("line 2", "import", writeFile(t, s.home, "broken.xml", "<directory>\n</node>"), "--force")
	importing := s.command("directory", "import", "-", "--force")
	importing.cmd.Stdin = strings.NewReader(readFile(t, exported))
	contains(t, "import", importing.launch().wantExit(0).stdout(), "imported as version 4", file+".v3-")
	contains(t, "export", s.directory("export"), `version="4"`, `value="-5"`)

	s.stopCleanly()
	equal(t, "watch", watch.wantExit(125).stdout(), "0 /\n1 /a/n\n2 /a/text\n3 /a\n4 /\n")
}

func TestDirectorySettingsLieBeneathAllOthers(t *testing.T) {
	t.Parallel()
	off := func(name string) string { return leaf("boolean", name, "FALSE") }
	file := directoryFile(t,
		branch("default", off("lock-table"), off("connection-table"), off("transaction-table"), off("user-table-stat"), off("tenant-table")),
		branch("one", leaf("boolean", "lock-table", "true")))
	for _, test := range []struct {
		spec
		on string
	}{
		{spec{flags: []string{"--name", "one"}}, "lock"},
		{spec{
			flags: []string{"--name", "one", "--lock-table=false", "--connection-table"},
			env:   []string{"FWDSUPERVISOR_TRANSACTION_TABLE=true"}, yaml: "tenant-table: true",
		}, "connection transaction tenant"},
		{spec{flags: []string{"--name", "two"}}, ""},
	} {
		test.program, test.flags = binary, append(test.flags, "--directory", file)
		s := start(t, test.spec)
		var on []string
		for _, table := range []string{"lock", "connection", "transaction", "user-table-stat", "tenant"} {
			if s.read("meta/"+table).code == http.StatusOK {
				on = append(on, table)
			}
		}
		equal(t, fmt.Sprint("the tables of ", test.flags), strings.Join(on, " "), test.on)
	}
}

func TestDirectoryClusterModeCanBeOverruled(t *testing.T) {
	t.Parallel()
	file := directoryFile(t, clusterMode(freeAddr(t), freeAddr(t)))
	s := start(t, spec{flags: []string{"--directory", file, "--cluster-mode=false"}})
	equal(t, "lease", s.call("status", object{})["lease_left"], nil)
	equal(t, "the directory's own word", s.call("directory/get", object{"path": "/server/default/cluster-mode"})["value"], "TRUE")
}

func TestDirectoryThatIsBrokenStartsNothing(t *testing.T) {
	t.Parallel()
	const broken = "<directory>\n<node name=\"a\">\n</directory>\n"
	file := writeFile(t, tempDir(t), "directory.xml", broken)
	for _, flags := range [][]string{
		{"--directory", file},
		{"--directory", file, "--force-load", "--redis", "redis://:" + redisPassword + "@" + freeAddr(t)},
		{"--bootstrap", file},
	} {
		s := prepare(t, spec{program: binary, flags: flags})
		contains(t, "the error", s.launch().wantExit(125).stderr(), file, "line 3")
		wantNoRedisPassword(t, s.stderr())
		s.wantJournal()
	}
	equal(t, "the file", readFile(t, file), broken)
}

func TestDirectoryNodeWaitsForASeededRedis(t *testing.T) {
	long(t)
	redis := testredis.New(t, testredis.Options{Password: redisPassword})
	waiter := func(flags ...string) *supervisor {
		s := prepare(t, spec{flags: append(flags, "--redis", redis.URL())})
		s.launch().waitLog("waiting for a node with --force-load to seed")
		contains(t, "status", s.waitHook("directory").WaitingFor.Text, "--force-load", redis.Addr())
		return s
	}
	probes, own := freeAddr(t), directoryFile(t, branch("own"))
	quitter := waiter("--http", probes, "--directory", own)
	equal(t, "/livez", get(t, "http://"+probes+"/livez").code, http.StatusOK)
	equal(t, "/readyz", get(t, "http://"+probes+"/readyz").code, http.StatusServiceUnavailable)
	quitter.directoryFails("waiting for a node", "get", "/server")
	wantNoRedisPassword(t, quitter.read("status").body, quitter.cli("status").wantExit(0).stdout())
	quitter.stopCleanly()
	quitter.wantJournal()

	unmirrored := waiter("--directory", own, "--mirror=false")
	seeder := start(t, spec{flags: []string{"--directory", directoryFile(t, leaf("string", "a", "seed")), "--redis", redis.URL(), "--force-load"}})
	unmirrored.waitNoted("app started")
	equal(t, "the seed", unmirrored.directory("get", "/server/a"), "seed\n")
	unmirrored.directory("set", "/server/a", "changed")
	equal(t, "the change", seeder.directory("get", "/server/a"), "changed\n")
	unmirrored.stopCleanly()
	equal(t, "the file that is not mirrored", readFile(t, own), directoryXML(branch("own")))

	wrong := prepare(t, spec{flags: []string{"--redis", "redis://:not-" + redisPassword + "@" + redis.Addr()}})
	contains(t, "the error", wrong.launch().wantExit(125).stderr(), "WRONGPASS")
	wantNoRedisPassword(t, quitter.stderr(), unmirrored.stderr(), seeder.stderr(), wrong.stderr())
}

func TestDirectoryNodeStartsFromItsCopyWithRedisDown(t *testing.T) {
	long(t)
	redis := testredis.New(t, testredis.Options{Password: redisPassword, AppendOnly: true})
	flags := []string{"--directory", directoryFile(t), "--redis", redis.URL()}
	first := start(t, spec{flags: append([]string{"--force-load"}, flags...)})
	first.directory("set", "/server/default/lock-table", "false", "--class", "boolean")
	must(t, redis.Stop())
	first.stopCleanly()

	s := start(t, spec{flags: flags})
	equal(t, "the table that the copy switches off", s.read("meta/lock").code, http.StatusNotFound)
	got := s.cli("directory", "get", "/server/default/lock-table").wantExit(0)
	equal(t, "the value", got.stdout(), "FALSE\n")
	contains(t, "the warning", got.stderr(), "stale copy, version 2", redis.Addr())
	s.directoryFails("was not changed", "set", "/a", "1")

	must(t, redis.Restart())
	s.await("Redis", func() bool { return s.call("directory/status", object{})["stale"] == false })
	equal(t, "a write", s.directory("set", "/a", "1"), "version 3\n")
	wantNoRedisPassword(t, first.stderr(), s.stderr(), got.stderr())
}
