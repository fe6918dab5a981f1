package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

// The limits that systemd comes with, which no extension of a unit's own timeout moves.
const (
	shutdownLimit    = 30 * time.Minute // JobTimeoutSec of poweroff.target and reboot.target
	userManagerLimit = 2 * time.Minute  // TimeoutStopSec of user@.service
)

// neededPaths adds where each path leads, since systemd follows no link to find a mount.
func neededPaths(settings *config.Settings, more ...string) (paths []string, err error) {
	for _, given := range append(settings.Paths(), more...) {
		if given == "" {
			continue
		}
		absolute, err := filepath.Abs(given)
		if err != nil {
			return nil, fmt.Errorf("cannot find %s: %w", given, err)
		}
		paths = append(paths, absolute, followLinks(absolute))
	}
	return paths, nil
}

// followLinks also follows a link to what is not mounted yet.
func followLinks(file string) string {
	const maxLinks = 40
	done, rest := "/", strings.Split(file, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			done = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done
}

var plainInstance = regexp.MustCompile(`^[\w.-]+$`)

// localServers finds the units of Debian's PostgreSQL clusters and Redis
// instances in etc.
func localServers(etc fs.FS) (units []string) {
	add := func(template, instance string) {
		if plainInstance.MatchString(instance) {
			units = append(units, template+"@"+instance+".service")
		}
	}
	clusters, _ := fs.Glob(etc, "postgresql/*/*/postgresql.conf") // the patterns are good
	for _, file := range clusters {
		parts := strings.Split(file, "/")
		add("postgresql", parts[1]+"-"+parts[2])
	}
	instances, _ := fs.Glob(etc, "redis/redis-*.conf")
	for _, file := range instances {
		add("redis-server", strings.TrimSuffix(strings.TrimPrefix(path.Base(file), "redis-"), ".conf"))
	}
	return units
}

// adviseOnUnit says what a unit with these settings cannot promise.
func adviseOnUnit(c *cli.Context, settings *config.Settings) {
	limit := shutdownLimit
	if c.Bool("user-unit") {
		limit = userManagerLimit
	}
	if longest := settings.LongestStop(); longest < 0 || longest > limit {
		fmt.Fprintf(c.App.ErrWriter, "fwdsupervisor: a stop may take longer than the %s after which a host's shutdown kills it; stop the unit first\n", limit)
	}
	if settings.Clustered() && !settings.Locator && settings.Cluster.Service == "" {
		fmt.Fprintln(c.App.ErrWriter, "fwdsupervisor: with no --service, this server answers for any app in its cluster")
	}
}
