package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const portPlaceholder, slotPlaceholder = "{port}", "{slot}"

func (s *Settings) deployOptions() []Option {
	return []Option{
		{Name: "app-ports", Shape: List, Usage: "two `PORTS` that the app's runs take in turn as {port}, so that a deploy can start the new beside the old",
			set: func(v string) error {
				port, err := strconv.ParseUint(v, 10, 16)
				if s.AppPorts = append(s.AppPorts, int(port)); err != nil || port == 0 {
					return fmt.Errorf("%q is not a port from 1 to 65535", v)
				}
				return nil
			}},
		pathOption("app-dir", &s.AppDir, "the `FOLDER` that the app and its hooks run in; a restart or deploy follows its links again (default: the supervisor's)"),
		option("verify-for", "", &s.VerifyFor, parseNonNegative, "a deploy goes back to the old app if the new one dies or is unhealthy within `DURATION`"),
	}
}

func (s *Settings) healthOptions() []Option {
	return []Option{
		option("ready-interval", "2s", &s.ReadyInterval, parseNonNegative, "`DURATION` between the checks of an app that has been ready; 0 turns them off"),
		{Name: "ready-failures", Default: "3", Usage: "the app is unhealthy after this `NUMBER` of failed checks in a row",
			set: func(v string) error {
				if err := parseCount(math.MaxUint16)(&s.ReadyFailures, v); err != nil || s.ReadyFailures > 0 {
					return err
				}
				return errors.New("it must be 1 or more; to turn the checks off, give --ready-interval 0")
			}},
		option("unhealthy-restart", "", &s.UnhealthyRestart, parsePositive, "restart an app that has been unhealthy for `DURATION`"),
	}
}

// SideBySide tells whether a deploy may start the new app while the old one runs.
func (s *Settings) SideBySide() bool {
	return s.AppPorts != nil && s.StandbyFile == "" && s.Cluster.Group == ""
}

// ForSlot returns the settings with the placeholders of slot 0 or 1 filled in.
func (s *Settings) ForSlot(slot int) *Settings {
	if slot == s.Slot {
		return s
	}
	return s.otherSlot
}

// Expand fills in the placeholders. Without --app-ports there are none.
func (s *Settings) Expand(text string) string {
	if len(s.AppPorts) <= s.Slot {
		return text
	}
	return strings.NewReplacer(portPlaceholder, strconv.Itoa(s.AppPorts[s.Slot]), slotPlaceholder, strconv.Itoa(s.Slot)).Replace(text)
}

// expandNode returns a copy, in which aliases still share what they lead to.
func (s *Settings) expandNode(node *yaml.Node, copies map[*yaml.Node]*yaml.Node) *yaml.Node {
	if node == nil || s.AppPorts == nil || copies[node] != nil {
		return cmp.Or(copies[node], node)
	}
	made := new(*node)
	copies[node] = made
	// Without quotes, YAML takes a lone placeholder for a mapping.
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 && isNull(node.Content[1]) {
		if text := "{" + node.Content[0].Value + "}"; s.Expand(text) != text {
			made.Kind, made.Tag, made.Value, made.Content = yaml.ScalarNode, "!!str", text, nil
		}
	}
	made.Value, made.Alias, made.Content = s.Expand(made.Value), s.expandNode(made.Alias, copies), slices.Clone(made.Content)
	for i, child := range made.Content {
		made.Content[i] = s.expandNode(child, copies)
	}
	return made
}

func (s *Settings) completeDeploys() error {
	if s.AppDir == "" && !s.Locator {
		s.AppDir, _ = os.Getwd() // by $PWD, so with its links; a folder with no name is simply inherited
	}
	switch {
	case s.UnhealthyRestart > 0 && s.ReadyInterval == 0:
		return errors.New("--unhealthy-restart needs the checks that --ready-interval 0 turns off")
	case s.AppPorts != nil && s.Foreground:
		return errors.New("--app-ports and --foreground exclude each other: two apps cannot have one terminal")
	}
	return nil
}

func (s *Settings) checkAppPorts() error {
	if s.AppPorts != nil && (len(s.AppPorts) != 2 || s.AppPorts[0] == s.AppPorts[1]) {
		return errors.New("--app-ports needs two different ports, as in 8081,8082")
	}
	return nil
}

// checkSlots refuses settings under which the old app would be taken for the new.
func (s *Settings) checkSlots() error {
	other := s.otherSlot
	for i, spec := range s.Gates {
		switch theirs := other.Gates[i]; {
		case spec.Listen != theirs.Listen:
			return errors.New("--gate: where a gate listens cannot have {port} or {slot}; write it as in :8080=127.0.0.1:{port}")
		case spec.Upstream == theirs.Upstream && !s.PassesGate(spec):
			return fmt.Errorf("--gate: with --app-ports, the upstream %s needs {port} or {slot}, or both apps would be expected there", spec.Upstream)
		}
	}
	if s.Ready.Polled() && s.Ready.Exec == nil && reflect.DeepEqual(s.Ready, other.Ready) {
		return errors.New("with --app-ports, the readiness check needs {port} or {slot}, or the old app would answer for the new")
	}
	return other.checkGates()
}
