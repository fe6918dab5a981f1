package app

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// A Release is one version of the app: a command, in a folder.
type Release struct {
	// Command is as the user gave it, with its placeholders.
	Command []string
	// Folder has no link in it. It is empty if the supervisor's own has no name.
	Folder string
	// Version and Accepts are as --app-version and --accept-version.
	Version string
	Accepts []string
	// Pinned says that the server has gone back to it, so the links may lead to another.
	Pinned bool

	resolved []string // Command, with the links that it went through at first
}

// NewRelease follows the links in folder, and in the paths among command's words.
func NewRelease(command []string, folder string) (r Release, err error) {
	if r.Command = command; folder != "" {
		if r.Folder, err = filepath.EvalSymlinks(folder); err != nil {
			return r, fmt.Errorf("cannot find the app's folder: %w", err)
		}
	}
	r.resolved = r.resolve()
	return r, nil
}

// resolve leaves a word's last part alone, since a program may go by its name.
func (r Release) resolve() []string {
	words := slices.Clone(r.Command)
	for i, word := range words {
		if !strings.Contains(word, "/") {
			continue
		}
		folder, name := filepath.Split(r.path(word))
		if target, err := filepath.EvalSymlinks(folder); err == nil && target != filepath.Clean(folder) {
			words[i] = filepath.Join(target, name)
		}
	}
	return words
}

func (r Release) path(word string) string {
	if filepath.IsAbs(word) || !strings.Contains(word, "/") || r.Folder == "" {
		return word
	}
	return filepath.Join(r.Folder, word)
}

// Pin returns r as one that the server goes back to.
func (r Release) Pin() Release {
	r.Pinned = true
	return r
}

// Is tells whether nothing that the supervisor can see tells the two apart.
func (r Release) Is(other Release) bool {
	return r.Folder == other.Folder && r.Version == other.Version && slices.Equal(r.resolved, other.resolved)
}

func (r Release) words() []string {
	if r.Pinned && !slices.Equal(r.resolve(), r.resolved) {
		return r.resolved
	}
	return r.Command
}

// Check finds, before any app is touched, what would keep r from being executed.
func (r Release) Check(expand func(string) string) error {
	if r.Folder != "" {
		if _, err := os.Stat(r.Folder); err != nil {
			return fmt.Errorf("cannot find the app's folder: %w", err)
		}
	}
	_, err := supervise.LookPath(r.path(expand(r.words()[0])))
	return err
}

// dir is empty for the supervisor's own folder, which the app can inherit even
// if its user may not enter it, or if it has been removed.
func (r Release) dir() string {
	own, ownErr := os.Stat(".")
	wanted, err := os.Stat(r.Folder)
	if err == nil && ownErr == nil && os.SameFile(own, wanted) {
		return ""
	}
	if link, _ := os.Readlink("/proc/self/cwd"); err != nil && strings.TrimSuffix(link, " (deleted)") == r.Folder {
		return ""
	}
	return r.Folder
}
