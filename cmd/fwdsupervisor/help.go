package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// commonFlags lead the help of run.
var commonFlags = []string{"java-agent", "gate", "ready-url", "timeout", "grace-period", "http", "user", "restart", "stop-signal", "config"}

// runHelpHead has examples that a test puts through check.
const runHelpHead = `NAME:
   {{.HelpName}} - {{.Usage}}

USAGE:
   {{.HelpName}} [FLAG...] {{.ArgsUsage}}

EXAMPLES:
   # A JVM: a stop waits for its requests, jobs and transactions.
   fwdsupervisor run --java-agent --timeout 2m -- bin/catalina.sh run

   # Any other app: move it to another port, and put a gate on its old one.
   fwdsupervisor run --gate :8080=127.0.0.1:8081 --ready-url http://127.0.0.1:8081/health -- ./server.sh

   # In a container that is killed 60 s after SIGTERM, with /readyz and /metrics.
   fwdsupervisor run --java-agent --grace-period 60s --http :9090 -- java -jar shop.jar
`

// A flagGroup is the flags under one heading.
type flagGroup struct {
	title string
	flags []cli.Flag
}

// groupFlags keeps the order of the table of options, which has clusters late.
// The library would sort the groups by name. A flag with no group joins the first.
func groupFlags(flags []cli.Flag) []flagGroup {
	groups := []flagGroup{{}}
	for _, flag := range flags {
		title := ""
		if categorized, ok := flag.(cli.CategorizableFlag); ok {
			title = categorized.GetCategory()
		}
		if groups[0].title == "" {
			groups[0].title = title
		}
		at := slices.IndexFunc(groups, func(g flagGroup) bool { return title == "" || g.title == title })
		if at < 0 {
			at, groups = len(groups), append(groups, flagGroup{title: title})
		}
		groups[at].flags = append(groups[at].flags, flag)
	}
	return groups
}

// runHelp is the template of run --help, in which each flag appears once.
func runHelp(flags []cli.Flag) string {
	common := flagGroup{title: "Common flags", flags: make([]cli.Flag, len(commonFlags))}
	var rest []cli.Flag
	for _, flag := range flags {
		if at := slices.Index(commonFlags, flag.Names()[0]); at >= 0 {
			common.flags[at] = flag
		} else {
			rest = append(rest, flag)
		}
	}
	help := runHelpHead + common.help() + "\n   {{wrap .Description 3}}\n"
	for _, group := range groupFlags(rest) {
		help += group.help()
	}
	return help
}

func (g flagGroup) help() string {
	var lines strings.Builder
	fmt.Fprintf(&lines, "\n%s:\n", strings.ToUpper(g.title))
	for _, flag := range g.flags {
		synopsis, usage := describeFlag(flag)
		fmt.Fprintf(&lines, "   %s\t%s\n", synopsis, usage)
	}
	return lines.String()
}

// describeFlag shortens the library's "--gate X [ --gate X ]" to "--gate X...".
func describeFlag(flag cli.Flag) (synopsis, usage string) {
	synopsis, usage, _ = strings.Cut(flag.String(), "\t")
	if once, _, repeats := strings.Cut(synopsis, " [ --"); repeats {
		synopsis = once
		if !strings.HasSuffix(once, "…") {
			synopsis += "..."
		}
	}
	return synopsis, usage
}
