package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
)

const defaultPollTimeout = 10 * time.Second

func (s *Settings) readHooks(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return errors.New("expected a list, each hook starting with \"- name:\"")
	}
	for i, item := range node.Content {
		hook := Hook{Name: fmt.Sprintf("hook %d", i+1)}
		err := hook.read(resolve(item))
		if err == nil && slices.ContainsFunc(s.Hooks, func(h Hook) bool { return h.Name == hook.Name }) {
			err = errors.New("another hook has this name")
		}
		if err != nil {
			return at(item, fmt.Sprintf("hook %q", hook.Name), err)
		}
		s.Hooks = append(s.Hooks, hook)
	}
	return nil
}

func (h *Hook) read(node *yaml.Node) error {
	err := keys{
		"name":        text(&h.Name),
		"timeout":     scalar(&h.Timeout, parseLimit),
		"pre-suspend": action(&h.PreSuspend),
		"suspend":     action(&h.Suspend),
		"resume":      action(&h.Resume),
		"wait":        func(node *yaml.Node) error { h.Wait = new(Wait); return h.Wait.read(node) },
	}.read(node)
	if err == nil && h.PreSuspend == nil && h.Suspend == nil && h.Resume == nil && h.Wait == nil {
		return errors.New("it does nothing: give it pre-suspend, suspend, resume or wait")
	}
	return err
}

func action(into **Action) reader {
	return func(node *yaml.Node) error {
		a := new(Action)
		*into = a
		if err := (keys{"exec": command(&a.Exec), "http": request(&a.HTTP, nil)}).read(node); err != nil {
			return err
		}
		return exactlyOne("exec and http", a.Exec != nil, a.HTTP != nil)
	}
}

// request reads a URL alone, or a mapping that may also have the extra keys.
func request(into **probe.Request, extra keys) reader {
	return func(node *yaml.Node) error {
		r := new(probe.Request)
		*into = r
		known := keys{"url": text(&r.URL), "method": text(&r.Method), "body": verbatim(&r.Body), "headers": headers(&r.Headers)}
		maps.Copy(known, extra)
		if node.Kind == yaml.ScalarNode {
			r.URL = trimmed(node)
		} else if err := known.read(node); err != nil {
			return err
		}
		return r.Validate()
	}
}

func headers(into *map[string]string) reader {
	return func(node *yaml.Node) error {
		*into = make(map[string]string)
		return eachPair(node, func(name, node *yaml.Node) error {
			var value string
			err := text(&value)(node)
			(*into)[name.Value] = value
			return err
		})
	}
}

func (w *Wait) read(node *yaml.Node) error {
	w.Timeout = defaultPollTimeout
	var overHTTP, overFiles, overPostgres probe.Counter
	err := w.withTiming(keys{
		"exec":     command(&w.Exec),
		"http":     w.httpProbe(&overHTTP),
		"files":    w.filesProbe(&overFiles),
		"postgres": w.postgresProbe(&overPostgres),
		"counts":   scalar(&w.InDoubt, parseEither("work", "in-doubt")),
	}).read(node)
	if err != nil {
		return err
	}
	for _, counter := range []probe.Counter{overHTTP, overFiles, overPostgres} {
		if counter != nil {
			w.Count = counter
		}
	}
	return exactlyOne("exec, http, files and postgres", w.Exec != nil, overHTTP != nil, overFiles != nil, overPostgres != nil)
}

// withTiming adds the keys that may stand beside a probe or inside it.
func (w *Wait) withTiming(known keys) keys {
	known["interval"] = scalar(&w.Interval, parsePositive)
	known["timeout"] = scalar(&w.Timeout, parsePositive)
	return known
}

func (w *Wait) httpProbe(into *probe.Counter) reader {
	return func(node *yaml.Node) error {
		var r *probe.Request
		var pointer, metric string
		err := request(&r, w.withTiming(keys{"pointer": text(&pointer), "metric": text(&metric)}))(node)
		if err == nil {
			*into, err = probe.HTTP(*r, pointer, metric)
		}
		return err
	}
}

func (w *Wait) filesProbe(into *probe.Counter) reader {
	return func(node *yaml.Node) error {
		var glob string
		var exclude []string
		err := w.withTiming(keys{"glob": text(&glob), "exclude": list(&exclude, text)}).read(node)
		if err == nil {
			*into, err = probe.Files(glob, exclude)
		}
		return err
	}
}

func (w *Wait) postgresProbe(into *probe.Counter) reader {
	return func(node *yaml.Node) error {
		var url string
		var prefix, name *string
		err := w.withTiming(keys{"url": text(&url), "gid-prefix": optionalText(&prefix), "application-name": optionalText(&name)}).read(node)
		if err == nil {
			err = exactlyOne(`application-name and gid-prefix (write "" for every prepared transaction)`, name != nil, prefix != nil)
		}
		switch {
		case err != nil:
		case prefix != nil:
			*into, err = probe.PostgresPrepared(url, *prefix)
		default:
			var sessions *probe.PostgresSessions
			if sessions, err = probe.NewPostgresSessions(url, *name); err == nil {
				*into, w.Unmatched = sessions.Count, sessions.Unmatched
			}
		}
		return err
	}
}

// optionalText tells an empty text from none.
func optionalText(into **string) reader {
	return scalar(into, func(into **string, value string) error { *into = &value; return nil })
}
