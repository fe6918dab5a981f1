package tree

import (
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/xmlscan"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const maxPath = 4096

// A Path is "/" or "/name/name", with no slash at its end.
type Path string

// ParsePath checks a path. The slashes at either end are optional.
func ParsePath(text string) (Path, error) {
	if text == "" {
		return "", wire.Errorf(wire.Invalid, "a path is needed, such as /server/default")
	}
	path := Path("/" + strings.TrimSuffix(strings.TrimPrefix(text, "/"), "/"))
	if len(path) > maxPath || len(path.names()) > MaxDepth {
		return "", wire.Errorf(wire.TooLarge, "a path has at most %d bytes and %d levels", maxPath, MaxDepth)
	} else if text == "//" || slices.Contains(path.names(), "") {
		return "", wire.Errorf(wire.Invalid, "the path %q has an empty name in it", text)
	}
	return path, checkText(text)
}

func (p Path) names() []string {
	if p == "/" {
		return nil
	}
	return strings.Split(string(p[1:]), "/")
}

// Covers says whether other is p or lies below it.
func (p Path) Covers(other Path) bool {
	rest, ok := strings.CutPrefix(string(other), string(p))
	return ok && (p == "/" || rest == "" || rest[0] == '/')
}

func checkText(texts ...string) error {
	for _, text := range texts {
		for _, r := range text {
			if !xmlscan.IsChar(r) {
				return wire.Errorf(wire.Invalid, "XML cannot hold the character %U", r)
			}
		}
	}
	return nil
}
