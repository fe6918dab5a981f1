package config

import (
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

// pathOptions are those whose value is a file or a folder.
var pathOptions = []string{"socket", "data-dir", "report", "gate-cert", "gate-key", "secret-file", "standby-file", "bootstrap", "java-agent-jar"}

// notingPaths has the options keep the paths that they are given.
func notingPaths(options []Option) []Option {
	for i, option := range options {
		if slices.Contains(pathOptions, option.Name) {
			options[i].set = func(s *Settings, v string) error {
				s.paths = append(s.paths, v)
				return option.set(s, v)
			}
		}
	}
	return options
}

// Paths returns the files and folders that the settings name, some of them
// perhaps relative to the working folder. Defaults are left out.
func (s *Settings) Paths() []string {
	paths := slices.Clone(s.paths)
	if s.Directory.File != "" {
		paths = append(paths, s.Directory.File)
	}
	for _, pattern := range s.Cluster.appFiles {
		folder, _ := doublestar.SplitPattern(pattern)
		paths = append(paths, folder)
	}
	for _, command := range s.Commands() {
		if filepath.IsAbs(command[0]) {
			paths = append(paths, command[0])
		}
	}
	return paths
}
