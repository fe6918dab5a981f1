package e2e

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// slowly runs a command that must succeed, and that may have to compile or start a cluster.
func slowly(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 8*waitLimit) // Clean-ups use it too.
	defer cancel()
	cmd := exec.CommandContext(ctx, needCommand(t, argv[0]), argv[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = slices.Concat(os.Environ(), []string{"MAKEFLAGS="}, env)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// freshClone has the sources as they are now, committed or not, tagged v1.2.0-rc1.
func freshClone(t *testing.T) string {
	t.Helper()
	listSources()
	origin, clone := tempDir(t), tempDir(t)
	const script = `git init -q --bare "$0"
git() { command git --git-dir="$0" --work-tree=. -c user.name=test -c user.email=test@localhost "$@"; }
git add -A; git commit -qm Test; git tag v1.2.0-rc1
command git clone -q "file://$0" "$1"`
	needCommand(t, "git")
	slowly(t, "..", []string{"GIT_CONFIG_GLOBAL=/dev/null"}, "sh", "-ec", script, origin, clone)
	return clone
}

func TestInstalledFromAGitURLAndFromTheDeb(t *testing.T) {
	long(t)
	needRoot(t)
	clone, prefix, root := freshClone(t), tempDir(t), tempDir(t)
	// The other tests have these built.
	slowly(t, clone, nil, "sh", "-c", `install -D -t bin "$0"*.jar "$0"*.pom`, besideAgent(t, "fwdsupervisor-"))
	slowly(t, clone, nil, "make", "install", "PREFIX="+prefix, "DESTDIR=")
	slowly(t, clone, nil, "make", "dist", "ARCHES="+runtime.GOARCH)

	dist := filepath.Join(clone, "dist")
	name := "fwdsupervisor_1.2.0~rc1_linux_" + runtime.GOARCH
	contains(t, "checksums", slowly(t, dist, nil, "sha256sum", "--check", "SHA256SUMS"), name+".tar.gz: OK", ".deb: OK", ".rpm: OK")
	contains(t, "the archive", slowly(t, dist, nil, "tar", "-tf", name+".tar.gz"), name+"/bin/fwdsupervisor\n")
	deb := filepath.Join(root, "package.deb")
	must(t, os.Rename(filepath.Join(dist, "fwdsupervisor_1.2.0~rc1_"+runtime.GOARCH+".deb"), deb))
	slowly(t, root, nil, "dpkg", "--extract", deb, root)
	must(t, os.RemoveAll(clone))

	for how, usr := range map[string]string{"make install": prefix, "deb": filepath.Join(root, "usr")} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			program := filepath.Join(usr, "bin/fwdsupervisor")
			equal(t, "version", slowly(t, usr, nil, program, "--version"), "fwdsupervisor version v1.2.0-rc1")
			file := ok(elf.Open(program))(t)
			defer file.Close()
			equal(t, "static and stripped", file.Section(".interp") == nil && file.Section(".symtab") == nil, true)
			for _, pattern := range []string{"man/man1/*", "bash-completion/completions/*", "zsh/*/_*", "fish/*/*", "fwdsupervisor/*-client.jar", "fwdsupervisor/*-starter.pom"} {
				equal(t, "files in share/"+pattern, len(ok(filepath.Glob(filepath.Join(usr, "share", pattern)))(t)), 1)
			}
			slowly(t, usr, nil, program, "check", "--java-agent")
			if how == "deb" {
				debiansTomcatDrains(t, deb)
			} else {
				installedUnitsDrain(t, usr)
			}
		})
	}
}

// debiansTomcatDrains installs the deb on a copy of this machine, and follows the manual there.
func debiansTomcatDrains(t *testing.T, deb string) {
	needCommand(t, "/usr/libexec/tomcat10/tomcat-start.sh")
	needCommand(t, "curl")
	initPID := strings.TrimSpace(launchSystemd(t, "../scripts/boot-systemd").stdout())
	// Only for the copy's own tmpfs: an absolute link beneath this would lead back out.
	root := filepath.Join("/proc", initPID, "root")
	inside := func(script string) *process {
		return newProcess(t, nil, "nsenter", "-a", "-t", initPID, "bash", "-ec", `sudo() { "$@"; }; `+script).launch()
	}
	run := func(script string) string { return inside(script).wantExit(0).stdout() }
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the unit's log:\n%s", readFile(t, root+"/run/units.log"))
		}
	})
	s, cat := stage{t, root + "/dev/shm"}, tomcat{base: root + "/tmp"}
	must(t, os.Chmod(writeFile(t, s.dir, "journal", ""), 0o666))
	cat.serveOnly(t, compileHold, "/hold")
	writeFile(t, cat.base, "package.deb", readFile(t, deb))
	writeFile(t, cat.base, "default", fmt.Sprintf("export TESTAPP_STAGE=/dev/shm\nJAVA_OPTS='-Dset.in=default -XX:TieredStopAtLevel=1 -XX:+UseSerialGC %s'\n",
		strings.TrimPrefix(cat.env[0], "JAVA_OPTS=")))
	run(`cd /tmp; dpkg --no-triggers --install package.deb
ln -s /lib/systemd/system/tomcat10.service /run/units
rm -r /var/lib/tomcat10/webapps/*; cp -r webapps /var/lib/tomcat10; cp conf/* /etc/tomcat10; cat default >>/etc/default/tomcat10`)

	_, section, _ := strings.Cut(readFile(t, "../docs/tomcat.md"), "## Debian's package")
	contains(t, "the status", run(fencedBlock.FindStringSubmatch(section)[2]), "running")
	const jvm = `cd /proc/$(pgrep -x java); `
	contains(t, "the JVM", run(jvm+`tr '\0' '\n' <cmdline; tr '\0' '\n' <environ; cat status; stat -c 'account %U:%G' task`),
		"\n-Dset.in=default\n", "-javaagent:/usr/share/fwdsupervisor/fwdsupervisor-agent.jar=", "account tomcat:tomcat", "NoNewPrivs:\t1",
		"CapEff:\t0000000000000400") // CAP_NET_BIND_SERVICE alone
	contains(t, "what root meets in the JVM's sandbox", run(jvm+`touch root/var/lib/tomcat10/new 2>&1 || ls root/tmp/package.deb 2>&1 || true`),
		"Read-only file system", "No such file")

	requests := inside(`curl --silent --parallel --parallel-immediate 'http://127.0.0.1:8080/hold?name=order&n=[1-20]'`)
	requests.await("Tomcat to have the requests", func() bool { return s.timesNoted("order began") == 20 })
	stop := inside("systemctl stop tomcat10")
	stop.await("the drain", func() bool { return strings.Contains(run("systemctl show -p StatusText tomcat10"), "20 requests") })
	// By itself Tomcat would wait for two seconds.
	throughout(t, 3*time.Second, "the requests are under way", func() bool { return requests.running() && stop.running() })
	s.release("order")
	equal(t, "replies", requests.wantExit(0).stdout(), strings.Repeat("done", 20))
	stop.wantExit(0)
	contains(t, "the unit", run("systemctl show tomcat10"), "\nResult=success\n", "\nNRestarts=0\n")
}

// installedUnitsDrain runs both units, with only their folders changed, under a systemd of its own.
func installedUnitsDrain(t *testing.T, usr string) {
	etc, gate, upstream, locator := tempDir(t), freeAddr(t), freeAddr(t), freeAddr(t)
	s := &service{t: t, stage: newStage(t), workDir: etc, initPID: startSystemd(t)}
	writeFile(t, etc, "locator.yaml", fmt.Sprintf("{bind: %q, peer-bind: %q}", locator, freeAddr(t)))
	writeFile(t, etc, "shop/config.yaml", fmt.Sprintf("{timeout: 2m, lease: 1m, locators: %q, gate: %q}", locator, gate+"="+upstream))
	writeFile(t, etc, "shop/run", fmt.Sprintf("#!/bin/sh\nexec env %s '%s'\n", s.env(), strings.Join(serve("-listen", upstream), "' '")))
	relocate := strings.NewReplacer("=/usr/bin/", "="+usr+"/bin/", "/etc/fwdsupervisor", etc)
	for _, name := range []string{"fwdsupervisor@.service", "fwdsupervisor-locator.service"} {
		text := relocate.Replace(readFile(t, filepath.Join(usr, "lib/systemd/system", name)))
		complaints := slowly(t, etc, nil, "systemd-analyze", "verify", "--man=no", writeFile(t, etc, name, text))
		equal(t, "complaints of "+name+": "+complaints, strings.Contains(complaints, "fwdsupervisor"), false)
		s.writeUnit(name, text)
	}

	s.systemctl("start", "fwdsupervisor-locator", "fwdsupervisor@shop").wantExit(0)
	s.systemctl("reload", "fwdsupervisor@shop").wantExit(0)
	sent := send(t, "http://"+gate+"/hold/order", 20)
	eventually(t, "the app to have the requests", func() bool { return s.timesNoted("order began") == 20 })
	stop := s.systemctl("stop", "fwdsupervisor@shop")
	throughout(t, time.Second, "the requests are under way", func() bool { return len(sent) == 0 && stop.running() })
	s.release("order")
	equal(t, "requests completed", sent.completed(), 20)
	stop.wantExit(0)
	s.systemctl("stop", "fwdsupervisor-locator").wantExit(0)
	equal(t, "failed units", s.systemctl("--failed", "--no-legend").wantExit(0).stdout(), "")
}

func TestPackagedUnitsHaveTheGeneratedOnesSettings(t *testing.T) {
	t.Parallel()
	for line := range strings.Lines(slowly(t, ".", nil, binary, "systemd", "print", "--", testApp)) {
		key, _, isSetting := strings.Cut(line, "=")
		ofThisHost := key == "RequiresMountsFor" || strings.Contains(line, "@") && !strings.Contains(line, " ")
		if !isSetting || ofThisHost || key == "Description" || strings.HasPrefix(key, "Exec") || strings.HasSuffix(key, "Directory") {
			continue
		}
		contains(t, "the template", readFile(t, "../packaging/systemd/fwdsupervisor@.service"), "\n"+line)
		if key != "WantedBy" {
			contains(t, "Tomcat's drop-in", readFile(t, "../packaging/tomcat10/supervised.conf"), "\n"+line)
		}
		if forAnApp := key == "OOMPolicy" || key == "Delegate" || strings.HasSuffix(line, ".service\n"); !forAnApp {
			contains(t, "the locator's unit", readFile(t, "../packaging/systemd/fwdsupervisor-locator.service"), "\n"+line)
		}
	}
	slowly(t, ".", nil, binary, "check", "--config", "../packaging/example/config.yaml", "--user", fmt.Sprint(os.Getuid()))
}

func TestManPage(t *testing.T) {
	long(t)
	page := writeFile(t, tempDir(t), "page.1", slowly(t, ".", nil, binary, "manual")+"\n")
	equal(t, "warnings", slowly(t, ".", nil, "groff", "-man", "-ww", "-z", page), "")
	text := slowly(t, ".", nil, "groff", "-man", "-Tascii", "-P-cbou", "-rLL=200n", page)
	contains(t, "the page", text, "fwdsupervisor run -- COMMAND", "fwdsupervisor tx resolve", "--grace-period DURATION", "--unit-dir DIR")
}

func TestCompletion(t *testing.T) {
	long(t)
	// zsh's own functions only work at a prompt, so these stand in for them.
	for shell, driver := range map[string]string{
		"bash": `. "$0"; COMP_WORDS=(fwdsupervisor "$@") COMP_CWORD=$#; _fwdsupervisor; echo "${COMPREPLY[@]}"`,
		"zsh": `compadd() { shift; print -r -- ${(M)@:#$PREFIX*} }; _files() { }
words=(fwdsupervisor "$@") CURRENT=$(($# + 1)) PREFIX=${@[-1]} script=$0; () { . $script }`,
	} {
		script := writeFile(t, tempDir(t), "script", slowly(t, ".", nil, binary, "completion", shell))
		for typed, want := range map[string]string{
			"sta":                    "status",
			"tx ":                    "list resolve",
			"run --name drain --gra": "--grace-period",
			"systemd install --unit": "--unit-dir",
			"run --config ":          "",
			"run -- app --gra":       "",
		} {
			equal(t, shell+" after "+typed, slowly(t, ".", nil, append([]string{shell, "-c", driver, script}, strings.Split(typed, " ")...)...), want)
		}
	}
}
