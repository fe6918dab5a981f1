package directory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const redisBackend = `<directory><backend type="redis"/><remap type="xml"/>`

var bootstraps = map[string]string{
	redisBackend + `<xml filename="d.xml"/><redis host="db"/><redis port="7"/><redis forceLoad="TRUE"/></directory>`:     "{DIR/d.xml redis://db:7 true}",
	"\ufeff<node>\r\n<net><redis x='1'/></net>" + redisBackend + `<redis host="::1" password="a@b"/></directory></node>`: "{ redis://:a%40b@[::1]:6379 false}",
	`<directory><xml filename="/d.xml"/></directory>`:                                                                    "{/d.xml  false}",
	redisBackend + "\n<redis port='redis_port'/></directory>":                                                            "line 2: the port",
	redisBackend + "\n<redis hots='db'/></directory>":                                                                    "line 2: <redis> takes",
	redisBackend + "\n<redis host='db:7'/></directory>":                                                                  "line 2: the host",
	redisBackend + "\n<redis forceLoad='maybe'/></directory>":                                                            "line 2: forceLoad",
	redisBackend + "<redis host='a'/>\n<redis host='b'/></directory>":                                                    "line 2: <redis host> contradicts line 1",
	"<directory><xml filename='d.xml'/>\n<redis host='a'/></directory>":                                                  "line 2: <redis> needs",
	"<directory><backend type='ldap'/></directory>":                                                                      "redis or xml",
	"<node/>": "no <directory>",
}

func TestReadBootstrap(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "server.xml")
	for text, want := range bootstraps {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(ReadBootstrap(path)); !strings.Contains(got, strings.Replace(want, "DIR", dir, 1)) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzBootstrap(f *testing.F) {
	for text := range bootstraps {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := parseBootstrap(data)
		if err == nil && (b.Redis != "" || b.File == "") {
			if err := (Config{Redis: b.Redis}).Validate(); err != nil {
				t.Fatalf("%+v: %v", b, err)
			}
		}
	})
}
