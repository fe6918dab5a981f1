package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzFile stops short of Load, which would open the files and look up the hosts that it invents.
func FuzzFile(f *testing.F) {
	f.Add(sample)
	f.Add("hooks: &a [*a]\n---\nready: notify\nlock-pools: {a: {timeout: 1}}")
	f.Add("x-a: &a {<<: *a}\n<<: [*a]\nlocators: [a[1]]\n\t# caf\xe9")
	path := filepath.Join(f.TempDir(), "f.yaml")
	f.Fuzz(func(t *testing.T, yaml string) {
		if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readFile(path); err != nil && !strings.HasPrefix(err.Error(), path+": ") {
			t.Fatalf("the file is not named in %q", err)
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"Host", "host:1", "host[1]", "[::1][1]", "::1", ":1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := withPort(text, 1); err == nil {
			if again, err := withPort(address, 2); again != address {
				t.Fatalf("%q came back as %q, %v", address, again, err)
			}
		}
	})
}
