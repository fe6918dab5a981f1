package config

import (
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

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
