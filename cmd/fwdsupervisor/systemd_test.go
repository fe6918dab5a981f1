package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
