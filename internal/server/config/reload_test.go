package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func reload(t *testing.T, s *Settings, yaml string) (string, error) {
	t.Helper()
	if err := os.WriteFile(s.sources.File, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	changes, err := s.Reload()
	return fmt.Sprint(changes), err
}

func TestAReloadNamesItsChanges(t *testing.T) {
	const hooks = "\nhooks: [{name: a, suspend: {exec: [x]}}]"
	s := mustLoad(t, "timeout: 1\nname: a\nkill-after: 1"+hooks, nil, "kill-after=9")
	for _, step := range []struct{ yaml, want string }{
		{"\ufeff# the same\r\nname: a\r\ntimeout: 1\r\nkill-after: 1\r\nhooks:\r\n- suspend: {exec: [x]}\r\n  name: a\r\n", "{[] [] []}"},
		{"timeout: 2\nname: b\nkill-after: 1" + hooks, "{[timeout] [name] []}"},
		{"timeout: 2\nname: b\nkill-after: 2" + hooks, "{[] [name] [kill-after has changed in the file, but a flag or variable wins over that]}"},
		{"timeout: 2\nname: a\nkill-after: 2\nready: notify\nlock-pools: {p: {timeout: 1}}", "{[hooks lock-pools] [ready] []}"},
	} {
		if got, err := reload(t, s, step.yaml); got != step.want || err != nil {
			t.Errorf("%q gave %s, %v; want %s", step.yaml, got, err, step.want)
		}
	}
	before := s.Now()
	if before.Timeout != 2*time.Second || before.Name != "a" || before.KillAfter != 9*time.Second || before.Hooks != nil || before.Ready.Notify {
		t.Errorf("the settings are now %+v", before)
	}
	if _, err := reload(t, s, "timeout: 3\nkil-after: 1"); err == nil || !strings.Contains(err.Error(), "line 2") || s.Now() != before {
		t.Errorf("a broken file gave %v", err)
	}
}

func TestAReloadFitsWhatNeedsARestart(t *testing.T) {
	s := mustLoad(t, "app-ports: [1, 2]\nready-url: 'http://localhost:{port}/a'", nil)
	if got, err := reload(t, s, "app-ports: [3, 4]\nready-url: 'http://localhost:{port}/b'"); got != "{[ready-url] [app-ports] []}" {
		t.Fatal(got, err)
	}
	if url := s.ForSlot(1).Now().Ready.HTTP.URL; url != "http://localhost:2/b" {
		t.Errorf("the other slot checks %s", url)
	}
	if _, err := reload(t, s, "ready-url: http://localhost:5/"); err == nil || !strings.Contains(err.Error(), "app-ports cannot change") {
		t.Errorf("a check that fits only the new ports gave %v", err)
	}
}

func TestEachReloadableSettingExists(t *testing.T) {
	for _, name := range reloadable {
		if !slices.Contains(sectionNames, name) && !slices.ContainsFunc(Options(), func(o Option) bool { return o.Name == name }) {
			t.Errorf("there is no %s", name)
		}
	}
}
