package tree

import (
	"slices"
	"testing"
)

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"/", "a/b/", "//", "/a//b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParsePath(text)
		if err != nil {
			return
		}
		if again, err := ParsePath(string(path)); again != path || slices.Contains(path.names(), "") || !Path("/").Covers(path) {
			t.Fatalf("%q came back as %q, %v", path, again, err)
		}
	})
}
