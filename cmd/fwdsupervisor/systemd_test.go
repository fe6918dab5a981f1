package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func runSystemd(args ...string) (output string, err error) {
	var printed strings.Builder
	app := newApp()
	app.Writer, app.ErrWriter = &printed, &printed
	err = app.Run(append([]string{"fwdsupervisor", "systemd"}, args...))
	return printed.String(), err
}

func TestSystemdPrintKeepsTheMeaningOfTheCommandLine(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("FWDSUPERVISOR_KILL_AFTER", "9s")
	if err := os.WriteFile("server.sh", nil, 0o755); err != nil {
		t.Fatal(err)
	}
	output, err := runSystemd("print", "--user-unit", "--timeout", "-1", "--", "./server.sh", "--force")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		" run --timeout=-1 -- " + dir + "/server.sh --force\n",
		"WorkingDirectory=" + dir + "\n",
		"WantedBy=default.target\n",
		"FWDSUPERVISOR_KILL_AFTER is not part of the unit",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in\n%s", want, output)
		}
	}
}

func TestSystemdInstallChangesAUnitOnlyWithGoodInputAndForce(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct{ args, says, installed string }{
		{"-- sleep 1", "systemctl enable --now shop.service", "sleep 1"},
		{"-- sleep 2", "--force replaces it", "sleep 1"},
		{"--force", "no command", "sleep 1"},
		{"--force -- no-such-app", "no-such-app", "sleep 1"},
		{"--force --timeout soon -- sleep 2", "soon", "sleep 1"},
		{"--force --json -- sleep 2", `"unit": "shop.service"`, "sleep 2"},
	} {
		output, err := runSystemd(append([]string{"install", "--name", "shop", "--unit-dir", dir}, strings.Fields(step.args)...)...)
		if err != nil {
			output = err.Error()
		}
		unit, _ := os.ReadFile(filepath.Join(dir, "shop.service"))
		if !strings.Contains(output, step.says) || !strings.Contains(string(unit), step.installed+"\n") {
			t.Fatalf("install %s said %q and left\n%s", step.args, output, unit)
		}
	}
}

func TestUnitWaitsForEveryPathAndWhereItsLinksLead(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if err := errors.Join(os.Symlink("/unmounted/shop", "shared"), os.WriteFile("c.yaml", []byte("data-dir: data\ndirectory: directory.xml"), 0o644),
		os.WriteFile("directory.xml", []byte("<directory/>"), 0o644)); err != nil {
		t.Fatal(err)
	}
	output, err := runSystemd("print", "--config", "c.yaml", "--standby-file", "shared/lock", "--stop-command", "/tools/stop now", "--timeout", "1h", "--", "sleep", "1")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, dir + "/c.yaml", dir + "/data", dir + "/shared/lock", "/unmounted/shop/lock", dir + "/directory.xml", "/tools/stop"} {
		if !strings.Contains(output, "\nRequiresMountsFor="+path+"\n") {
			t.Errorf("%s is not waited for in\n%s", path, output)
		}
	}
	if !strings.Contains(output, "the 30m0s after which a host's shutdown kills it") {
		t.Errorf("no warning in\n%s", output)
	}
}

func TestDropInReadsTheSettingsAsThePackagedUnitDoes(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("FWDSUPERVISOR_DATA_DIR", "/only/here")
	if err := os.WriteFile("c.yaml", []byte("data-dir: srv/data"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ args, says string }{
		{"fwdsupervisor@shop.service /app", "Installed"},
		{"fwdsupervisor@shop /other", "--force replaces it"},
		{"fwdsupervisor@shop --force", "flags go before"},
		{"../shop", "not the name of a unit"},
		{"", "name a packaged unit"},
	} {
		output, err := runSystemd(append([]string{"drop-in", "--config", "c.yaml", "--unit-dir", "units"}, strings.Fields(step.args)...)...)
		if err != nil {
			output = err.Error()
		}
		text, _ := os.ReadFile(filepath.Join(dir, "units/fwdsupervisor@shop.service.d/fwdsupervisor.conf"))
		if !strings.Contains(output, step.says) || !strings.Contains(string(text), "=/srv/data\n") || !strings.Contains(string(text), "=/app\n") {
			t.Fatalf("drop-in %s said %q and left\n%s", step.args, output, text)
		}
	}
}

func TestLocalServersAreFoundByDebiansFiles(t *testing.T) {
	etc := fstest.MapFS{"postgresql/15/orders/postgresql.conf": {}, "postgresql/15/a b/postgresql.conf": {}, "redis/redis.conf": {}, "redis/redis-cache.conf": {}}
	if got := strings.Join(localServers(etc), " "); got != "postgresql@15-orders.service redis-server@cache.service" {
		t.Errorf("units = %s", got)
	}
}
