package directory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/xmlscan"
)

// Bootstrap is what FWD's bootstrap file says of the directory, in the terms of [Config].
type Bootstrap struct {
	File, Redis string
	ForceLoad   bool
}

// ReadBootstrap reads FWD's bootstrap file. A relative file name in it is taken
// from that file's folder, or from the working folder if it is only there.
func ReadBootstrap(path string) (b Bootstrap, err error) {
	data, err := (&disk.File{Path: path}).Read()
	if err == nil {
		b, err = parseBootstrap(data)
	}
	if err != nil {
		return Bootstrap{}, fmt.Errorf("cannot read the bootstrap file %s: %w", path, err)
	}
	if b.File != "" && !filepath.IsAbs(b.File) {
		b.File = locate(b.File, filepath.Dir(path))
	}
	return b, nil
}

func locate(name, folder string) string {
	beside := filepath.Join(folder, name)
	if _, err := os.Lstat(beside); errors.Is(err, fs.ErrNotExist) {
		// This is where FWD itself looks.
		if working, err := filepath.Abs(name); err == nil {
			if _, err := os.Lstat(working); err == nil {
				return working
			}
		}
	}
	return beside
}

// entries are the attributes of <directory>'s children, by "element attribute"
// in lower case.
type entries map[string]entry

type entry struct {
	value string
	line  int
}

func parseBootstrap(data []byte) (Bootstrap, error) {
	var open []string
	all, found := entries{}, false
	err := xmlscan.Scan(data, tree.MaxDepth, func(t xmlscan.Token) error {
		switch t.Kind {
		case xmlscan.End:
			open = open[:len(open)-1]
		case xmlscan.Start:
			open = append(open, strings.ToLower(t.Tag))
			depth := len(open)
			found = found || depth <= 2 && open[depth-1] == "directory"
			if (depth == 2 || depth == 3) && open[depth-2] == "directory" {
				return all.add(t)
			}
		}
		return nil
	})
	if err != nil {
		return Bootstrap{}, err
	} else if !found {
		return Bootstrap{}, errors.New("it has no <directory> element")
	}
	return all.bootstrap()
}

func (e entries) add(t xmlscan.Token) error {
	for _, attr := range t.Attrs {
		key, value := strings.ToLower(t.Tag+" "+attr[0]), attr[1]
		if key != "redis password" {
			value = strings.TrimSpace(value)
		}
		name, isRedis := strings.CutPrefix(key, "redis ")
		// A misspelt host must not quietly mean localhost.
		if isRedis && !slices.Contains([]string{"host", "port", "forceload", "username", "password"}, name) {
			return xmlscan.Errorf(t.Line, "<redis> takes host, port, forceLoad, username and password, not %s", attr[0])
		} else if old, ok := e[key]; ok && old.value != value && (isRedis || key == "backend type" || key == "xml filename") {
			return xmlscan.Errorf(t.Line, "<%s %s> contradicts line %d", t.Tag, attr[0], old.line)
		}
		e[key] = entry{value, t.Line}
	}
	return nil
}

func (e entries) bootstrap() (b Bootstrap, err error) {
	b.File = e["xml filename"].value
	backend := e["backend type"]
	switch kind := strings.ToLower(backend.value); {
	case kind == "" && e["redis host"].line > 0:
		return b, xmlscan.Errorf(e["redis host"].line, `<redis> needs <backend type="redis"/>`)
	case kind == "redis":
		if force, ok := e["redis forceload"]; ok {
			if b.ForceLoad, err = strconv.ParseBool(strings.ToLower(force.value)); err != nil {
				return b, xmlscan.Errorf(force.line, "forceLoad is true or false, not %q", force.value)
			}
		}
		b.Redis, err = e.redisURL()
	case kind != "" && kind != "xml":
		err = xmlscan.Errorf(backend.line, "the backend is redis or xml, not %q", backend.value)
	case b.File == "":
		err = errors.New(`it names neither <xml filename="…"/> nor <backend type="redis"/>`)
	}
	return b, err
}

func (e entries) redisURL() (string, error) {
	host, port := e["redis host"], e["redis port"]
	number, err := strconv.ParseUint(cmp.Or(port.value, "6379"), 10, 16)
	if err != nil || number == 0 {
		return "", xmlscan.Errorf(port.line, "the port is a number from 1 to 65535, not %q", port.value)
	}
	name := cmp.Or(strings.Trim(host.value, "[]"), "localhost")
	u := url.URL{Scheme: "redis", Host: net.JoinHostPort(name, strconv.FormatUint(number, 10))}
	if _, err := url.Parse(u.String()); err != nil || strings.Contains(name, ":") && net.ParseIP(name) == nil {
		return "", xmlscan.Errorf(host.line, "the host must be a name or an address, and nothing more")
	}
	if user, password := e["redis username"].value, e["redis password"].value; user+password != "" {
		u.User = url.UserPassword(user, password)
	}
	return u.String(), nil
}
