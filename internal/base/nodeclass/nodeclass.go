// Package nodeclass spots slips in the class of a directory's node. They are
// only warned of, since FWD and its users have classes that we do not know.
package nodeclass

import (
	"strings"

	"github.com/xrash/smetrics"
)

// Misspelt returns the class that this one is a slip or an abbreviation of, or "".
func Misspelt(class string) string {
	class = strings.ToLower(strings.TrimSpace(class))
	for _, known := range []string{"boolean", "container", "integer", "string"} {
		if class == known || class == known+"s" { // a plural is a list
			return ""
		} else if len(class) >= 3 && strings.HasPrefix(known, class) ||
			len(class) <= len(known)+2 && smetrics.WagnerFischer(class, known, 1, 1, 2) <= 2 {
			return known
		}
	}
	return ""
}
