package gate

import (
	"path"
	"strings"
)

// passPaths are clean path prefixes with no trailing slash.
type passPaths []string

func newPassPaths(prefixes []string) passPaths {
	clean := make(passPaths, len(prefixes))
	for i, prefix := range prefixes {
		clean[i] = strings.TrimSuffix(path.Clean("/"+prefix), "/")
	}
	return clean
}

// cover reports whether a decoded request path lies under one of the prefixes.
func (p passPaths) cover(requested string) bool {
	if len(p) == 0 || hasDotDot(requested) {
		return false
	}
	requested = path.Clean(requested)
	for _, prefix := range p {
		if rest, ok := strings.CutPrefix(requested, prefix); ok && (rest == "" || rest[0] == '/') {
			return true
		}
	}
	return false
}

// hasDotDot finds ".." as any server might: Tomcat reads "..;x" so, and some take
// a backslash for a slash. Servers disagree on where such a path leads.
func hasDotDot(requested string) bool {
	for segment := range strings.FieldsFuncSeq(requested, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}
