package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func folderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func secretFlag(t *testing.T) string {
	return "secret-file=" + filepath.Join(folderWith(t, map[string]string{"secret": "sixteen letters or more\n"}), "secret")
}

func TestLocatorsInEverySpelling(t *testing.T) {
	for text, want := range map[string]string{
		"one[1],two[2]":           "one:1 two:2",
		" One:1 , one[1], TWO ":   "one:1 two:10334",
		"one [1]":                 "one:1",
		"127.0.0.1[1],127.0.0.2":  "127.0.0.1:1 127.0.0.2:10334",
		"[::1]:1,::1[2],[::1][3]": "[::1]:1 [::1]:2 [::1]:3",
		"::1,[::1]":               "[::1]:10334",
	} {
		for _, s := range []*Settings{
			mustLoad(t, "", nil, "locators="+text, secretFlag(t)),
			mustLoad(t, "", map[string]string{"FWDSUPERVISOR_LOCATORS": text}, secretFlag(t)),
			mustLoad(t, fmt.Sprintf("locators: %q", text), nil, secretFlag(t)),
		} {
			if got := strings.Join(s.Cluster.Locators, " "); got != want {
				t.Errorf("%q gave %q, want %q", text, got, want)
			}
		}
	}
}

func TestClusterAddressesAndTheirDefaults(t *testing.T) {
	for flags, want := range map[string]string{
		"locators=localhost":                                "127.0.0.1:0 127.0.0.1:0 <nil>",
		"locators=far":                                      "0.0.0.0:10334 0.0.0.0:11334 <nil>",
		"locators=far bind=127.0.0.2":                       "127.0.0.2:10334 127.0.0.2:11334 <nil>",
		"locators=far bind=127.0.0.2[7] peer-bind=:9":       "127.0.0.2:7 0.0.0.0:9 <nil>",
		"locators=far bind=[::1]:7 peer-bind=::1":           "[::1]:7 [::1]:1007 <nil>",
		"locators=far bind=:7 advertise=192.0.2.1":          "0.0.0.0:7 0.0.0.0:1007 192.0.2.1:7",
		"locators=far bind=127.0.0.1:0 advertise=[::1]:100": "127.0.0.1:0 127.0.0.1:0 [::1]:100",
	} {
		c := mustLoad(t, "", nil, append(strings.Fields(flags), secretFlag(t))...).Cluster
		if got := fmt.Sprint(c.Bind, c.PeerBind, c.Advertise); got != want {
			t.Errorf("%s gave %s, want %s", flags, got, want)
		}
	}
}

func TestClusterDefaults(t *testing.T) {
	if c := mustLoad(t, "", nil).Cluster; c.Locking != "local" {
		t.Errorf("a single server has %+v", c)
	}
	if c := mustLoad(t, "", nil, "locators=localhost").Cluster; c.Locking != "raft" || c.Weight != 10 || c.Lease != 10*time.Second || c.Name != "default" || c.OnQuorumLoss != "stop" {
		t.Errorf("a server has %+v", c)
	}
	if c := mustLoad(t, "weight: 0\non-quorum-loss: suspend", nil, "locators=localhost").Cluster; c.Weight != 0 || c.OnQuorumLoss != "suspend" {
		t.Errorf("the file gave %+v", c)
	}
	s, err := Load(Sources{Locator: true, Getenv: func(string) string { return "" }})
	if err != nil || s.Cluster.Weight != 3 || s.Cluster.Bind.String() != "127.0.0.1:10334" || s.Name != "127.0.0.1:10334" {
		t.Errorf("a locator has %+v, %v", s, err)
	}
}

func TestBadClusterSettingsNameTheirCause(t *testing.T) {
	for flags, want := range map[string]string{
		"locators=one[x]":       "not an address",
		"locators=one[1":        "not an address",
		"locators=one:70000":    "not an address",
		"locators=http://one:1": "not an address",
		"locators=:1":           "needs a host",
		"locators=one:0":        "needs a host and a port",
		"locators=a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "16 locators",
		"locators=far":                                     "--secret-file",
		"locators=localhost peer-bind=:9":                  "--secret-file",
		"locators=localhost bind=127.0.0.1:65000":          "--peer-bind",
		"locators=localhost advertise=0.0.0.0:1":           "--advertise",
		"locators=localhost locking=local":                 "single server",
		"locking=raft":                                     "needs --locators",
		"lease=10ms":                                       "shorter than",
		"weight=-1":                                        "weight",
		"name=" + strings.Repeat("n", 129):                 "128",
		"cluster-name=" + strings.Repeat("n", 65):          "64",
		"locators=localhost app-files=none/*.jar":          "no file matches",
		"locators=localhost app-files=*.go app-version=12": "exclude each other",
	} {
		if _, err := load(t, "", nil, strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", flags, err, want)
		}
	}
}

func TestAppFilesCountByNameAndContent(t *testing.T) {
	version := func(files map[string]string, patterns ...string) string {
		dir, flags := folderWith(t, files), []string{"locators=localhost"}
		for _, pattern := range patterns {
			flags = append(flags, "app-files="+filepath.Join(dir, pattern))
		}
		return mustLoad(t, "", nil, flags...).Cluster.AppVersion
	}
	jars := map[string]string{"a.jar": "1", "lib/b.jar": "2"}
	want := version(jars, "**/*.jar")
	if version(jars, ".") != want || version(jars, "lib", "a.jar", "*.jar") != want {
		t.Error("the same files, named in another way, have another version")
	}
	for _, other := range []map[string]string{{"a.jar": "1"}, {"a.jar": "1", "lib/b.jar": "3"}, {"a.jar": "2", "lib/b.jar": "1"}} {
		if version(other, ".") == want {
			t.Errorf("%v has the same version", other)
		}
	}
}
