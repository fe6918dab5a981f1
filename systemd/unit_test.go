package systemd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUnitKeepsArgumentsAsText(t *testing.T) {
	u := Unit{Name: "shop", Dir: "/srv/100% shop", Command: []string{"/opt/my bin/s", "-a=b", "", ";", "%n", "$HOME", `"\`, "a\nUser=root", "\xff"}}
	text := must(u.Text())
	for _, want := range []string{
		`ExecStart="/opt/my bin/s" -a=b "" ";" %%n $$HOME "\"\\" "a\nUser=root" "\xff"`,
		"WorkingDirectory=/srv/100%% shop",
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no line %s in\n%s", want, text)
		}
	}
}

func TestUnitRefusesWhatSystemdCannotExpress(t *testing.T) {
	for _, test := range []struct{ name, dir, program, want string }{
		{"../x", "/", "/s", "cannot name"},
		{"a b", "/", "/s", "cannot name"},
		{"-x", "/", "/s", "cannot name"},
		{"x\n", "/", "/s", "cannot name"},
		{"x", "srv", "/s", "working directory"},
		{"x", "/a\nUser=root", "/s", "working directory"},
		{"x", `/a\`, "/s", "working directory"},
		{"x", "/", "s", "cannot run"},
		{"x", "/", "/it's", "cannot run"},
	} {
		_, err := Unit{Name: test.name, Dir: test.dir, Command: []string{test.program}}.Text()
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: error = %v", test, err)
		}
	}
}

func TestInstallReplacesADifferentUnitOnlyWhenTold(t *testing.T) {
	config := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", config)
	u := Unit{Name: "shop", User: true, Dir: "/", Command: []string{"/old"}}
	path := must(u.Install("", false))
	if path != filepath.Join(config, "systemd/user/shop.service") {
		t.Errorf("path = %s", path)
	}
	if _, err := u.Install("", false); err != nil {
		t.Errorf("installing the same unit again: %v", err)
	}

	u.Command = []string{"/new"}
	for _, replace := range []bool{false, true} {
		_, err := u.Install("", replace)
		replaced := strings.Contains(string(must(os.ReadFile(path))), "ExecStart=/new")
		if replaced != replace || errors.Is(err, fs.ErrExist) == replace {
			t.Errorf("replace = %v: replaced = %v, error = %v", replace, replaced, err)
		}
	}
}
