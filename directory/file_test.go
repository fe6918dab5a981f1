package directory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
)

func TestAnEditOfTheFileIsTakenIn(t *testing.T) {
	n := newNode(t, "", sample).open()
	n.edit(strings.Replace(sample, "10334", "20334", 1))
	n.want("set", `{"path":"/a","version":3}`, "conflict:")
	n.want("set", `{"path":"/a"}`, `{"version":5}`)
	contains(t, n.file(), "20334", `name="a"`)
	contains(t, n.output(), `directory {"version":4,"paths":["/"]}`)

	n.edit("<a>\n<b>")
	n.want("get", `{"path":"/a"}`, `"stale":true`, "line 2")
	n.want("set", `{"path":"/b"}`, "unavailable:", "line 2")
	same(t, n.file(), "<a>\n<b>")
	n.want("import", `{"xml":"<a/>","force":true}`, `"version":6`)
	same(t, n.backups(), "<a>\n<b>")
}

func TestWithoutAMirrorTheFileIsReadOnly(t *testing.T) {
	n := newNode(t, "", sample)
	n.config.Mirror = false
	n.open().want("set", `{"path":"/a"}`, "invalid:", "--mirror=false")
	same(t, n.file(), sample)
}

func TestValidate(t *testing.T) {
	good, broken := newNode(t, "", sample).config.File, newNode(t, "", "\n<a").config.File
	for _, c := range []struct{ file, url, want string }{
		{good, "", "<nil>"},
		{"", "rediss://u:s3cret@127.0.0.1/2", "<nil>"},
		{good + ".new", "redis://127.0.0.1?master_name=m&password=s3cret@", "<nil>"},
		{good + ".new", "", "no such file"},
		{broken, "redis://127.0.0.1", "line 2"},
		{"", "", "needs --directory"},
		{"", "http://:s3cret@127.0.0.1", "must begin with"},
		{"", "redis://:s3cret/x@127.0.0.1", "percent-encoded"},
		{"", "redis://:1/s3cret@127.0.0.1", "percent-encoded"},
		{"", "redis://:a@b?s3cret@127.0.0.1", "percent-encoded"},
		{"", "redis://:s3cret@127.0.0.1?nonsense=1", "nonsense"},
		{"", "redis://127.0.0.1?cluster=true&read_only=true", "replicas"},
	} {
		got := fmt.Sprint(directory.Config{File: c.file, Redis: c.url}.Validate())
		if !strings.Contains(got, c.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	setting, err := directory.ReadSettings(good)
	check(t, err)
	same(t, fmt.Sprint(setting("one", "cluster-mode")), "TRUE/server/default/cluster-modetrue")
}
