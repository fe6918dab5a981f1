package probe

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestFiles(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"store/a.log", "store/tx/deep/1", "store/tx/deep/.2", "store/Recovery/status/3"} {
		name = filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Symlink("store", root+"/link"), os.Symlink("loop", root+"/loop")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		glob    string
		exclude []string
		want    int
	}{
		{"store", nil, 4},
		{"link/", nil, 4},
		{"store/*", nil, 4},
		{"store/**", nil, 4},
		{"store/**/*", nil, 4},
		{"store/**/*.log", nil, 1},
		{"store/*.none", nil, 0},
		{"store/a.log", nil, 1},
		{"store/**", []string{"Recovery/", "*.log"}, 2},
		{"store", []string{root + "/store/tx/**"}, 2},
		{"store/*/deep/1", []string{"deep"}, 0},
		{"store", []string{"store"}, 4},
		{"absent", nil, unknown},
		{"absent/**", nil, unknown},
		{"store/a.log/*", nil, unknown},
		{"lo*", nil, unknown},
	} {
		counter, err := Files(root+"/"+c.glob, c.exclude)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, c.glob, counter, c.want)
	}
	if _, err := Files(root, []string{"[a"}); err == nil {
		t.Error("accepted a malformed pattern")
	}
}
