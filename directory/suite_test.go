package directory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

func TestEveryStore(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w:rd#1"
	redis := func(o testredis.Options, query string) func(*testing.T) string {
		return func(t *testing.T) string { return testredis.New(t, o).URL() + query }
	}
	for name, start := range map[string]func(*testing.T) string{
		"file":    func(*testing.T) string { return "" },
		"redis":   redis(testredis.Options{Password: password}, ""),
		"tls":     redis(testredis.Options{TLS: true}, "?skip_verify=true"),
		"cluster": redis(testredis.Options{Cluster: true, Password: password}, ""),
		"sentinel": func(t *testing.T) string {
			return testredis.New(t, testredis.Options{SentinelOf: testredis.New(t, testredis.Options{Password: password})}).URL()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			for name, story := range map[string]func(*testing.T, *node){
				"reads": reads, "writes": writes, "refusals": refusals, "locks": locks, "waits": waits, "imports": imports,
			} {
				t.Run(name, func(t *testing.T) {
					n := seeder(t, url)
					n.config.Cluster = "{" + name + "}"
					story(t, n.open())
				})
			}
		})
	}
}

func reads(t *testing.T, n *node) {
	same(t, n.export(), sample)
	n.want("get", `{"path":"/server/default/cluster-mode"}`, `"class":"boolean","value":"TRUE"`, `"version":3,"stale":false`)
	n.want("list", `{"path":"server/default/"}`, `[{"name":"cluster-mode"`, `{"name":"port"`)
	n.want("list", `{}`, `"name":"server"`)
	n.want("get", `{"path":"/server/none"}`, "not_found:")
	n.want("set", `{"path":"/server/one/port","value":7}`, `{"version":4}`)
	same(t, fmt.Sprint(n.Setting("one", "port")), "7/server/one/porttrue")
	same(t, fmt.Sprint(n.Setting("two", "port")), "10334/server/default/porttrue")
	same(t, fmt.Sprint(n.Setting("two", "none")), "false")
}

func writes(t *testing.T, n *node) {
	n.want("set", `{"path":"/server/default/port","value":"1","version":3}`, `{"version":4}`)
	n.want("set", `{"path":"/a/<b>","value":" <&\"'\r\n\té "}`, `{"version":5}`)
	n.want("batch", `{"changes":[{"op":"delete","path":"/server/default/cluster-mode"},
		{"op":"set","path":"/list","class":"strings","attributes":[{"name":"values","value":"x"},{"name":"values","value":"y"}]}]}`, `{"version":6}`)
	contains(t, n.output(), `directory {"version":6,"paths":["/server/default/cluster-mode","/list"],"member":"here"}`)
	before := n.export()
	n.close()
	contains(t, n.file(), before, `<!-- the port -->`, `<node class="integer" name="port" unit="tcp">`)

	if n.config.Redis != "" {
		n.edit("")
	}
	same(t, n.open().export(), before)
	n.want("get", `{"path":"/a/<b>"}`, `"class":"string","value":" \u003c\u0026\"'\r\n\té "`)
	n.want("get", `{"path":"/list"}`, `[{"name":"values","value":"x"},{"name":"values","value":"y"}]`)
	n.want("delete", `{"path":"/server"}`, `{"version":7}`)
	n.want("get", `{"path":"/server/default/port"}`, "not_found:")
	same(t, n.backups(), "")
}

func refusals(t *testing.T, n *node) {
	n.want("set", `{"path":"/a","version":2}`, "conflict:")
	n.want("set", `{"path":"/a","revision":3}`, "invalid:")
	n.want("set", `{"path":"/server/default/port","value":"many"}`, "invalid:", "integer")
	n.want("set", `{"path":"/server","value":"x"}`, "invalid:", "container")
	n.want("set", `{"path":"/a","value":"\u0000"}`, "invalid:", "U+0000")
	n.want("set", `{"path":"/a//b"}`, "invalid:")
	n.want("set", `{"path":"`+strings.Repeat("/a", 257)+`"}`, "too_large:")
	n.want("delete", `{"path":"/"}`, "invalid:")
	n.want("batch", `{"changes":[{"op":"delete","path":"/server"},{"op":"set","path":"/x/y"},{"op":"delete","path":"/none"}]}`, "not_found:")
	n.want("import", `{"xml":"<a>\n<node name='x'>\n</a>","force":true}`, "invalid: line 3")
	same(t, n.export(), sample)
}

func locks(t *testing.T, n *node) {
	n.want("lock", `{"session":"a","path":"/server/default"}`, "{}")
	for _, path := range []string{"/", "/server", "/server/default", "/server/default/new"} {
		n.want("lock", `{"session":"b","mode":"share","wait":0,"path":"`+path+`"}`, "locked: /server/default is locked by session a")
	}
	n.want("lock", `{"session":"b","path":"/server/default2"}`, "{}")
	n.want("set", `{"path":"/server/default/port","value":1}`, "locked:")
	n.want("delete", `{"path":"/server","session":"b"}`, "locked:")
	n.want("import", `{"xml":"<a/>","force":true}`, "locked:")
	n.want("set", `{"path":"/server/other"}`, `{"version":4}`)
	n.want("set", `{"path":"/server/default/port","value":1,"session":"a"}`, `{"version":5}`)

	n.want("lock", `{"session":"a","path":"/server/default","mode":"share"}`, "{}")
	n.want("lock", `{"session":"b","path":"/server","mode":"share","wait":0}`, "{}")
	n.want("set", `{"path":"/server/default/port","value":2,"session":"a"}`, "locked:")
	n.want("unlock", `{"session":"b","path":"/server"}`, "{}")
	n.want("unlock", `{"session":"b","path":"/server"}`, "not_holder:")
	n.want("lock", `{"session":"c","path":"/x"}`, "not_found:")

	n.close()
	n.open().want("delete", `{"path":"/server"}`, `{"version":6}`)
}

func waits(t *testing.T, n *node) {
	n.want("lock", `{"session":"a","path":"/"}`, "{}")
	n.want("lock", `{"session":"b","path":"/x","wait":"10ms"}`, "timeout:")
	granted := make(chan string)
	go func() { granted <- n.do("lock", `{"session":"b","path":"/x"}`) }()
	close(n.sessions["a"])
	same(t, <-granted, "{}")
	n.want("set", `{"path":"/y","session":"a"}`, "not_found:")
}

func imports(t *testing.T, n *node) {
	n.want("import", fmt.Sprintf(`{"xml":%q}`, sample), `{"version":3,"changed":false}`)
	n.want("import", `{"xml":"<old version='2'/>"}`, "conflict:", "--force")
	n.want("import", `{"xml":"<old version='2'/>","force":true}`, `{"version":4,"changed":true,"saved":"`)
	same(t, n.backups(), sample)
	n.want("import", `{"xml":"<?xml version='1.0' encoding='ISO-8859-1'?><é version='999999999999990'/>"}`, `"version":999999999999990`)
	n.want("set", `{"path":"/a"}`, `"version":999999999999991`)
	eventually(t, n.file, `<é version="999999999999991">`)
}
