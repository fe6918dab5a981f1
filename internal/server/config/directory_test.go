package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestDirectoryChoosesTheCluster(t *testing.T) {
	file := "directory=" + filepath.Join(folderWith(t, map[string]string{"directory.xml": "<directory/>"}), "directory.xml")
	on := map[string]string{"cluster-mode": "TRUE"}
	for _, test := range []struct {
		nodes map[string]string
		flag  string
		want  string // the log and the locators, or the start of an error
	}{
		{nil, "", "local "},
		{on, "", "raft localhost:10334,localhost:10335"},
		{on, "locking=raft", "raft localhost:10334,localhost:10335"},
		{nil, "cluster-mode=true", "raft localhost:10334,localhost:10335"},
		{map[string]string{"cluster-mode": "TRUE", "geode/locatorHost2": "::1", "geode/locatorPort1": "7"}, "", "raft localhost:7,[::1]:10335"},
		{on, "cluster-mode=false", "local "},
		{on, "locators=127.0.0.1:7", "raft 127.0.0.1:7"},
		{map[string]string{"cluster-mode": "FALSE"}, "locators=127.0.0.1:7", "raft 127.0.0.1:7"},
		{nil, "locking=raft", "--locking raft needs --locators"},
		{map[string]string{"cluster-mode": "perhaps"}, "", "the directory's /server/default/cluster-mode:"},
		{map[string]string{"cluster-mode": "TRUE", "geode/locatorHost1": "db", "geode/locatorPort1": "70000"}, "", "the directory's locator 1 (/server/default/geode/locatorHost1, /server/default/geode/locatorPort1):"},
	} {
		s, err := mustLoad(t, "", nil, append(strings.Fields(test.flag), file)...).WithDirectory(func(_, path string) (string, string, bool) {
			value, ok := test.nodes[path]
			return value, "/server/default/" + path, ok
		})
		if err != nil && !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%v %s: %v, want %s", test.nodes, test.flag, err, test.want)
		} else if err == nil && s.Cluster.Locking+" "+strings.Join(s.Cluster.Locators, ",") != test.want {
			t.Errorf("%v %s: %s %v, want %s", test.nodes, test.flag, s.Cluster.Locking, s.Cluster.Locators, test.want)
		}
	}
}
