package config

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

var reloadable = strings.Fields(`timeout kill-after grace-period announce-delay session-timeout start-timeout hold-timeout hold-limit
	gate-timeout min-ready verify-for stop-command hooks ready ready-url ready-interval ready-failures unhealthy-restart
	lock-pools map-limit log-level secret-file ui-token`)

// Reloadable tells whether a setting can change while the supervisor runs. Those are read through Now.
func Reloadable(name string) bool { return slices.Contains(reloadable, name) }

// A lineage is what the settings of one supervisor share over all reloads.
type lineage struct {
	latest   atomic.Pointer[Settings]
	replaced wait.Signal
}

// Now returns the settings of the latest reload, for the same slot.
func (s *Settings) Now() *Settings {
	if s.lineage == nil {
		return s
	}
	return s.lineage.latest.Load().ForSlot(s.Slot)
}

// Replaced is closed when Now next changes.
func (s *Settings) Replaced() <-chan struct{} {
	if s.lineage == nil {
		return nil
	}
	return s.lineage.replaced.Next()
}

// Changes is the reply to reload.
type Changes struct {
	Applied      []string `json:"applied"`
	NeedsRestart []string `json:"needs_restart"`
	Notes        []string `json:"notes"`
}

// Reload reads the file again. Now then has all changes that can be applied, or after an
// error none. Calls must not overlap.
func (s *Settings) Reload() (Changes, error) {
	old, sources := s.Now(), s.sources
	if info, err := os.Stat(sources.File); err == nil && !info.Mode().IsRegular() {
		return Changes{}, fmt.Errorf("--config: %s is not a regular file, and cannot be read again", sources.File)
	}
	wanted, err := Load(sources)
	if err != nil {
		return Changes{}, err
	}
	if old.doc.written && !wanted.doc.written {
		return Changes{}, fmt.Errorf("--config: %s is empty, as if it were half written; for the defaults, write {}", sources.File)
	}
	if err := old.Cluster.Secret.CheckRotation(wanted.Cluster.Secret); err != nil {
		return Changes{}, fmt.Errorf("--secret-file: %w", err)
	}
	changes := Changes{Applied: []string{}, NeedsRestart: []string{}, Notes: append([]string{}, wanted.Warnings...)}
	for _, name := range slices.Sorted(maps.Keys(wanted.said)) {
		switch changed := wanted.said[name] != old.said[name]; {
		case changed && old.mayBecome(wanted, name):
			changes.Applied = append(changes.Applied, name)
		case changed:
			changes.NeedsRestart = append(changes.NeedsRestart, name)
			wanted.doc.keep(old.doc, name)
		case wanted.overridden[name] != old.overridden[name]:
			changes.Notes = append(changes.Notes, fmt.Sprintf("%s has changed in the file, but a flag or variable wins over that", name))
		}
	}
	// What is applied must also fit what stays as it was.
	next, err := build(sources, wanted.doc)
	if err != nil {
		return Changes{}, fmt.Errorf("%w, as long as %s cannot change", err, strings.Join(changes.NeedsRestart, ", "))
	}
	if next.lineage = s.lineage; next.otherSlot != nil {
		next.otherSlot.lineage = s.lineage
	}
	s.lineage.latest.Store(next)
	s.lineage.replaced.Fire()
	return changes, nil
}

// mayBecome refuses the changes that would need another socket, or another kind of connection.
func (s *Settings) mayBecome(wanted *Settings, name string) bool {
	switch name {
	case "secret-file":
		return (s.Cluster.Secret == nil) == (wanted.Cluster.Secret == nil)
	case "ui-token": // the page that it guards stays until a restart
		return s.UI == wanted.UI || wanted.UIToken != ""
	case "ready", "ready-url":
		return s.Ready.Notify == wanted.Ready.Notify
	}
	return Reloadable(name)
}

// keep has doc say of name what old did.
func (doc *document) keep(old *document, name string) {
	if delete(doc.values, name); old.values[name].texts != nil {
		doc.values[name] = old.values[name]
	}
	if delete(doc.sections, name); old.sections[name][0] != nil {
		doc.sections[name] = old.sections[name]
	}
}

// spell writes a node without its layout, comments and aliases, so that equal settings compare equal.
func spell(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	var plain any
	if err := node.Decode(&plain); err != nil { // such as a placeholder without quotes
		text, _ := yaml.Marshal(node)
		return string(text)
	}
	return fmt.Sprintf("%#v", plain)
}
