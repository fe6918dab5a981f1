package systemd

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coreos/go-systemd/v22/unit"
)

// A Unit describes a service that runs the supervisor.
type Unit struct {
	Name    string   // without ".service"
	User    bool     // for a user's service manager, not the system's
	Dir     string   // the absolute working directory
	Command []string // the supervisor's absolute path, then its arguments
	Socket  string   // the supervisor's, if it is not the default
	// Paths are absolute. The unit starts only once their file systems, and that
	// of Dir, are mounted, and stops before they are unmounted.
	Paths []string
	// After names units that start before this one and stop after it, besides the
	// usual ones of PostgreSQL and Redis. A user's unit cannot wait for those.
	After []string
}

var (
	validName = regexp.MustCompile(`^\w[\w.-]*$`)
	plainWord = regexp.MustCompile(`^[\w./:=,+@%$-]+$`)
)

// Text returns the unit file. Every argument reaches the command exactly as
// given; a name or path that a unit file cannot express is an error.
func (u Unit) Text() (string, error) {
	if err := u.validate(); err != nil {
		return "", err
	}
	text, err := io.ReadAll(unit.SerializeSections(u.sections()))
	return string(text), err
}

func (u Unit) validate() error {
	switch {
	case len(u.Name) > 200 || !validName.MatchString(u.Name):
		return fmt.Errorf(`cannot name a unit %q: use up to 200 letters, digits, "_", "-" and ".", starting with a letter or digit`, u.Name)
	case len(u.Command) == 0:
		return errors.New("cannot write a unit without a command")
	case !isPlainPath(u.Command[0]) || strings.ContainsAny(u.Command[0], `"'\`):
		return fmt.Errorf("cannot run %q from a unit: systemd needs an absolute path without quotes, backslashes or control characters", u.Command[0])
	case !isPlainPath(u.Dir) || strings.TrimRight(u.Dir, ` \`) != u.Dir:
		return fmt.Errorf("cannot use %q as a unit's working directory: systemd needs an absolute path without control characters or a final space or backslash", u.Dir)
	}
	return validateNeeds(u.Paths, u.After)
}

func isPlainPath(path string) bool {
	return filepath.IsAbs(path) && utf8.ValidString(path) && !strings.ContainsFunc(path, unicode.IsControl)
}

func (u Unit) sections() []*unit.UnitSection {
	header := []*unit.UnitEntry{{Name: "Description", Value: u.Name + " (stopped gracefully by fwdsupervisor)"}}
	target := "default.target"
	if !u.User {
		target = "multi-user.target"
		// Units stop in reverse order, so this also keeps them all up for a drain.
		header = append(header,
			&unit.UnitEntry{Name: "Wants", Value: "network-online.target"},
			&unit.UnitEntry{Name: "After", Value: "network-online.target remote-fs.target"})
		header = append(header, afterEntries(u.Name, usualServers)...)
	}
	header = slices.Concat(header, afterEntries(u.Name, u.After), mountEntries(append([]string{u.Dir}, u.Paths...)))
	return []*unit.UnitSection{
		{Section: "Unit", Entries: header},
		{Section: "Service", Entries: []*unit.UnitEntry{
			{Name: "Type", Value: "notify"},
			{Name: "ExecStart", Value: commandLine(u.Command)},
			{Name: "ExecReload", Value: u.reloadLine()},
			{Name: "WorkingDirectory", Value: escapeSpecifiers(u.Dir)},
			// The default mode would signal the app before the drain has begun.
			{Name: "KillMode", Value: "mixed"},
			// By default the whole unit stops when the kernel kills any one process.
			{Name: "OOMPolicy", Value: "continue"},
			// With cgroup.kill, the supervisor can end another account's processes.
			{Name: "Delegate", Value: "yes"},
			{Name: "Restart", Value: "on-failure"},
			{Name: "RestartSec", Value: "2s"},
			// A stop that abandoned work is a failure, but it was asked for.
			{Name: "RestartPreventExitStatus", Value: "124"},
			{Name: "WatchdogSec", Value: "30s"},
			{Name: "RuntimeDirectory", Value: "fwdsupervisor-" + u.Name},
			{Name: "StateDirectory", Value: "fwdsupervisor-" + u.Name},
		}},
		{Section: "Install", Entries: []*unit.UnitEntry{{Name: "WantedBy", Value: target}}},
	}
}

func (u Unit) reloadLine() string {
	if u.Socket != "" {
		return commandLine([]string{u.Command[0], "restart", "--socket=" + u.Socket})
	}
	return commandLine([]string{u.Command[0], "restart"}) + " --socket=%t/fwdsupervisor-" + u.Name + "/fwdsupervisor.sock"
}

func commandLine(command []string) string {
	words := []string{quote(command[0])} // Variables are not expanded in the program's path.
	for _, argument := range command[1:] {
		words = append(words, quote(strings.ReplaceAll(argument, "$", "$$")))
	}
	return strings.Join(words, " ")
}

// quote relies on systemd knowing every escape that Go writes.
func quote(word string) string {
	word = escapeSpecifiers(word)
	if plainWord.MatchString(word) {
		return word
	}
	return strconv.Quote(word)
}

func escapeSpecifiers(text string) string { return strings.ReplaceAll(text, "%", "%%") }
