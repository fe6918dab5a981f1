package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// EnvPrefix starts the name of every option in the environment.
const EnvPrefix = "FWDSUPERVISOR_"

// Sources are where settings come from.
type Sources struct {
	// Flags has the values of the flags that were given.
	Flags  map[string][]string
	Getenv func(name string) string
	// File is the YAML file's path, or empty.
	File string
	// Locator leaves out all that concerns an app, so that one file can serve both.
	Locator bool

	directory func(path string) (value, where string, ok bool)
}

// A value is what one source says about one option.
type value struct {
	texts []string
	words bool   // a Command that is already split
	where string // for messages
}

// Load reads and checks the settings. A flag wins over the environment, and
// that over the file. Errors name the source and the cause.
func Load(sources Sources) (*Settings, error) {
	doc, err := readFile(sources.File)
	if err != nil {
		return nil, err
	}
	return build(sources, doc)
}

func build(sources Sources, doc *document) (*Settings, error) {
	s := &Settings{
		Locator: sources.Locator, Warnings: slices.Clone(doc.warnings), sources: sources, doc: doc, lineage: new(lineage),
		given: map[string]bool{}, said: map[string]string{}, overridden: map[string]string{},
	}
	s.lineage.latest.Store(s)
	if err := cmp.Or(s.readSections(doc, keys{"lock-pools": s.readLockPools}), s.setOptions(sources, doc, false), s.checkAppPorts()); err != nil {
		return nil, err
	}
	if err := s.loadSlot(sources, doc); err != nil {
		return nil, err
	}
	if err := s.completeDirectory(sources); err != nil {
		return nil, err
	}
	if err := s.complete(sources.Getenv); err != nil || s.AppPorts == nil {
		return s, err
	}
	other := *s
	other.Slot, other.otherSlot, s.otherSlot = 1, s, &other
	if err := other.loadSlot(sources, doc); err != nil {
		return nil, err
	}
	return s, s.checkSlots()
}

func (s *Settings) loadSlot(sources Sources, doc *document) error {
	if s.Locator {
		return nil
	}
	s.Gates, s.StopCommand, s.Hooks, s.Ready = nil, nil, nil, Ready{}
	if err := s.readSections(doc, keys{"ready": s.Ready.read, "hooks": s.readHooks}); err != nil {
		return err
	}
	return s.setOptions(sources, doc, true)
}

func (s *Settings) setOptions(sources Sources, doc *document, perSlot bool) error {
	for _, option := range s.options() {
		if s.Locator && !option.ForLocator || option.perSlot != perSlot {
			continue
		}
		v, given := sources.lookup(option)
		if given {
			s.overridden[option.Name] = strings.Join(doc.values[option.Name].texts, "\n")
		} else {
			v, given = doc.values[option.Name]
		}
		s.said[option.Name] = strings.Join(v.texts, "\n")
		// An empty value asks for the default, as an unset variable in a
		// script or a compose file gives.
		if given = given && strings.Join(v.texts, "") != ""; !given {
			var found bool
			if v, found = sources.inDirectory(option); !found {
				v = value{texts: []string{option.Default}, where: "the default of --" + option.Name}
			}
			if !found && option.Default == "" {
				continue
			}
		}
		s.given[option.Name] = given
		if err := option.apply(v, s.Expand); err != nil {
			return fmt.Errorf("%s: %w", v.where, err)
		}
		if option.isPath {
			for _, path := range v.texts {
				s.paths = append(s.paths, strings.TrimSpace(path))
			}
		}
	}
	return nil
}

// EnvName is the option's name in the environment.
func (o Option) EnvName() string {
	return EnvPrefix + strings.ToUpper(strings.ReplaceAll(o.Name, "-", "_"))
}

func (sources Sources) lookup(option Option) (value, bool) {
	if texts, ok := sources.Flags[option.Name]; ok {
		return value{texts: texts, where: "--" + option.Name}, true
	}
	text := sources.Getenv(option.EnvName())
	return value{texts: []string{text}, where: option.EnvName()}, text != ""
}

func (o Option) apply(v value, expand func(string) string) (err error) {
	texts := v.texts
	switch {
	case v.words:
	case o.Shape == Command:
		if texts, err = splitCommand(texts[0]); err != nil {
			return err
		}
	case o.Shape == List:
		texts = strings.FieldsFunc(strings.Join(texts, "\n"), func(r rune) bool { return r == ',' && !o.hasCommas || r == '\n' })
	}
	for _, text := range texts {
		if o.Shape != Command {
			if text = strings.TrimSpace(text); text == "" && o.Shape == List {
				continue
			}
		}
		if o.perSlot {
			text = expand(text)
		}
		if err := o.set(text); err != nil && o.perSlot && strings.Contains(text, portPlaceholder) {
			return fmt.Errorf("%w; %s needs --app-ports", err, portPlaceholder)
		} else if err != nil {
			return err
		}
	}
	return nil
}
