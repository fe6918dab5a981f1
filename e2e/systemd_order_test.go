package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSystemdReadsEachNeededPathAsItWasGiven(t *testing.T) {
	long(t)
	const folder = `/mnt/100%n "it's" a\b $x;é`
	s := installService(t, nil, append([]string{"--standby-file", folder + "/lock", "--data-dir", "/data/a\nUser=root/b", "--"}, serve()...)...)
	// systemctl quotes as a shell would.
	paths := newProcess(t, nil, "sh", "-c", `printf '%s\n' `+s.property("RequiresMountsFor")).launch().wantExit(0).stdout()
	contains(t, "the paths", "\n"+paths, "\n"+folder+"/lock\n", "\n/data\n", "\n"+s.workDir+"\n")
	equal(t, "OOMPolicy", s.property("OOMPolicy"), "continue")
	equal(t, "Delegate", s.property("Delegate"), "yes")
}

// The system's units run under a user's systemd here, beside stand-ins for the servers.
func TestLocalDatabasesOutlastTheDrainWhenAllUnitsStop(t *testing.T) {
	long(t)
	gate, upstream := freeAddr(t), freeAddr(t)
	args := append([]string{"--timeout", "-1", "--gate", gate + "=" + upstream, "--"}, serve("-listen", upstream)...)
	s := installService(t, nil, args...)
	s.writeUnit("shop.service", s.inside(append([]string{binary, "systemd", "print", "--name", "shop"}, args...)...).wantExit(0).stdout())
	servers := []string{"postgresql@15-main.service", "postgresql-16.service", "postgresql.service", "redis-server.service", "redis.service", "remote-fs.target"}
	for _, name := range servers {
		if strings.HasSuffix(name, ".target") {
			s.writeUnit(name, "[Unit]")
		} else {
			s.writeUnit(name, "[Service]", "ExecStart=/bin/sleep infinity")
		}
	}
	s.systemctl(append([]string{"start", "shop"}, servers...)...).wantExit(0)
	s.systemctl("reload", "shop").wantExit(0) // which Delegate= runs in a cgroup of its own
	sent := send(t, "http://"+gate+"/hold/order", 1)
	s.waitNoted("order began")

	// One transaction stops them all, as at a shutdown.
	s.writeUnit("halt.target", "[Unit]", "Conflicts=shop.service "+strings.Join(servers, " "), "After=shop.service "+strings.Join(servers, " "))
	halt := s.systemctl("start", "halt.target")
	s.waitProperty("StatusText", "1 request")
	states := func() string {
		return s.systemctl(append([]string{"show", "--value", "-p", "ActiveState"}, servers...)...).wantExit(0).stdout()
	}
	equal(t, "servers during the drain", strings.Join(strings.Fields(states()), ""), strings.Repeat("active", len(servers)))
	s.release("order")
	equal(t, "requests completed", sent.completed(), 1)
	halt.wantExit(0)
	equal(t, "servers that stopped", strings.Count(states(), "inactive"), len(servers))
}

// systemd-analyze builds the start's transaction, and fails if a required unit is missing.
func TestUnitsDoNotStartWithoutTheStandbyFilesMount(t *testing.T) {
	long(t)
	analyze, dir := needCommand(t, "systemd-analyze"), tempDir(t)
	config := writeFile(t, dir, "config.yaml", "standby-file: /shared/shop/lock")
	template := strings.ReplaceAll(readFile(t, "../packaging/systemd/fwdsupervisor@.service"), "/usr/bin/fwdsupervisor", binary)
	writeFile(t, dir, "fwdsupervisor@shop.service", template)
	for unit, command := range map[string][]string{
		"shop.service":               {"install", "--name", "shop", "--config", config, "--unit-dir", dir, "--", testApp},
		"fwdsupervisor@shop.service": {"drop-in", "--config", config, "--unit-dir", dir, "fwdsupervisor@shop"},
	} {
		newProcess(t, nil, append([]string{binary, "systemd"}, command...)...).launch().wantExit(0)
		verify := func() *process {
			return newProcess(t, nil, analyze, "verify", "--man=no", filepath.Join(dir, unit)).launch()
		}
		mount := writeFile(t, dir, "shared.mount", "[Unit]\nRequires=absent.service\n[Mount]\nWhat=nas:/shared\nWhere=/shared\nType=nfs\n")
		contains(t, unit, verify().wantExit(1).stderr(), "absent.service")
		must(t, os.Remove(mount))
		equal(t, "complaints of "+unit, strings.Contains(verify().wantExit(0).stderr(), "shop"), false)
	}
}
