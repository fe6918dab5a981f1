package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"go.yaml.in/yaml/v3"
)

// readFile takes the keys that only the file can have, and returns the values
// of those that are options.
func (s *Settings) readFile(path string) (map[string]value, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()

	values := make(map[string]value)
	known := keys{"ready": s.Ready.read, "hooks": s.readHooks, "lock-pools": s.readLockPools}
	for _, option := range Options() {
		known[option.Name] = func(node *yaml.Node) error {
			v, err := option.read(node)
			v.where = fmt.Sprintf("%s: line %d: %s", path, node.Line, option.Name)
			values[option.Name] = v
			return err
		}
	}
	if err := readDocument(file, known.read); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// readDocument reads the one YAML document in file that says anything.
func readDocument(file io.Reader, read reader) error {
	decoder := yaml.NewDecoder(file)
	for seen := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if seen {
			return &lineError{line: root.Line, err: errors.New("a second document begins; the file must hold one")}
		}
		seen = true
		if err := at(root, "the file", read(root)); err != nil {
			return err
		}
	}
}

func (o Option) read(node *yaml.Node) (value, error) {
	v := value{texts: make([]string, 1), words: o.Shape == Command}
	read := text(&v.texts[0])
	switch o.Shape {
	case Command:
		read = command(&v.texts)
	case List:
		read = list(&v.texts)
	}
	err := read(node)
	return v, err
}

func (r *Ready) read(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode && node.Value == "notify" {
		r.Notify = true
		return nil
	}
	err := keys{
		"http":   request(&r.HTTP, nil),
		"tcp":    scalar(&r.TCP, parseAddress),
		"exec":   command(&r.Exec),
		"notify": scalar(&r.Notify, parseSwitch),
	}.read(node)
	if err != nil {
		return err
	}
	return exactlyOne("http, tcp, exec and notify", r.HTTP != nil, r.TCP != "", r.Exec != nil, r.Notify)
}

func (s *Settings) readLockPools(node *yaml.Node) error {
	s.LockPools = make(map[string]time.Duration)
	return eachPair(node, func(name, pool *yaml.Node) error {
		var timeout time.Duration
		err := keys{"timeout": scalar(&timeout, parseLimit)}.read(pool)
		s.LockPools[name.Value] = timeout
		return err
	})
}

// parseLimit takes a duration for which 0 would make the thing useless.
func parseLimit(into *time.Duration, text string) error {
	if err := parseDuration(into, text); err != nil || *into != 0 {
		return err
	}
	return errors.New("0 leaves no time at all; write -1 for no limit")
}
