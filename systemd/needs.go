package systemd

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// usualServers are the units of PostgreSQL and Redis on Debian and Red Hat.
// After= takes no patterns, and ignores a unit that is not there. Debian's
// postgresql.service orders its clusters only while it is itself active.
var usualServers = []string{
	"postgresql.service pgbouncer.service",
	postgresUnits("postgresql@%d-main.service"),
	postgresUnits("postgresql-%d.service"),
	"redis.service redis-server.service redis-sentinel.service valkey.service valkey-server.service",
}

func postgresUnits(format string) string {
	var names []string
	for version := 13; version <= 20; version++ {
		names = append(names, fmt.Sprintf(format, version))
	}
	return strings.Join(names, " ")
}

var validUnit = regexp.MustCompile(`^\w[\w.@:\\-]*$`)

// A DropIn adds what depends on the host and the settings to a system unit that
// cannot know it, such as an instance of the packaged template.
type DropIn struct {
	Name  string   // the unit's, without ".service"
	Paths []string // as in Unit
	After []string // as in Unit
}

// Text returns the drop-in file.
func (d DropIn) Text() (string, error) {
	if len(d.Name) > 200 || !validUnit.MatchString(d.Name) {
		return "", fmt.Errorf("%q is not the name of a unit", d.Name)
	}
	if err := validateNeeds(d.Paths, d.After); err != nil {
		return "", err
	}
	entries := slices.Concat(afterEntries(d.Name, d.After), mountEntries(d.Paths))
	text, err := io.ReadAll(unit.SerializeSections([]*unit.UnitSection{{Section: "Unit", Entries: entries}}))
	return string(text), err
}

func validateNeeds(paths, after []string) error {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("cannot wait for the file system of %q: systemd needs an absolute path", path)
		}
	}
	for _, name := range after {
		if !validUnit.MatchString(name) {
			return fmt.Errorf("%q is not the name of a unit", name)
		}
	}
	return nil
}

// afterEntries leaves out own, which may itself be called redis.
func afterEntries(own string, lines []string) (entries []*unit.UnitEntry) {
	for _, line := range lines {
		names := slices.DeleteFunc(strings.Fields(line), func(name string) bool { return name == own+".service" })
		if len(names) > 0 {
			entries = append(entries, &unit.UnitEntry{Name: "After", Value: strings.Join(names, " ")})
		}
	}
	return entries
}

func mountEntries(paths []string) (entries []*unit.UnitEntry) {
	var words []string
	for _, path := range paths {
		words = append(words, quotePath(path))
	}
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		entries = append(entries, &unit.UnitEntry{Name: "RequiresMountsFor", Value: word})
	}
	return entries
}

// quotePath is for a list of paths, which unlike a command line has no escapes
// for control characters. The nearest folder without any stands in.
func quotePath(path string) string {
	for path = filepath.Clean(path); !isPlainPath(path); {
		path = filepath.Dir(path)
	}
	if path = escapeSpecifiers(path); plainWord.MatchString(path) {
		return path
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}
