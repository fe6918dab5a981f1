package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

const manualHead = `.TH FWDSUPERVISOR 1 "" "fwdsupervisor %s"
.SH NAME
fwdsupervisor \- %s
.SH SYNOPSIS
.B fwdsupervisor
COMMAND [FLAG...] [ARGUMENT...]
.SH COMMANDS
`

const manualFoot = `.SH FILES
.TP
.IR /etc/fwdsupervisor/NAME/config.yaml ", " /etc/fwdsupervisor/NAME/run
The settings and the app of fwdsupervisor@NAME.service.
.TP
.I /etc/fwdsupervisor/locator.yaml
The settings of fwdsupervisor\-locator.service.
.SH SEE ALSO
The full manual is installed in share/doc/fwdsupervisor.
`

// manualCommand is for the build. The library's ToMan would link a Markdown
// parser, leave out the operands and repeat every setting under five commands.
func manualCommand() *cli.Command {
	return &cli.Command{
		Name:   "manual",
		Usage:  "print the man page",
		Hidden: true,
		Action: func(c *cli.Context) error {
			var page strings.Builder
			fmt.Fprintf(&page, manualHead, roff(version), roff(c.App.Usage))
			describeCommands(&page, c.App.Name, c.App.VisibleCommands(), map[string]bool{})
			_, err := io.WriteString(c.App.Writer, page.String()+manualFoot)
			return err
		},
	}
}

// describeCommands explains a setting only under the first command that has it, which is run.
func describeCommands(page *strings.Builder, parent string, commands []*cli.Command, explained map[string]bool) {
	for _, command := range commands {
		name := parent + " " + command.Name
		fmt.Fprintf(page, ".SS %s\n%s\n", roff(strings.TrimSpace(name+" "+command.ArgsUsage)), roff(command.Usage))
		if command.Description != "" {
			fmt.Fprintf(page, ".PP\n%s\n", roff(command.Description))
		}
		var shared []string
		for _, flag := range command.VisibleFlags() {
			synopsis, usage, _ := strings.Cut(flag.String(), "\t")
			if setting, ok := flag.(cli.CategorizableFlag); ok && setting.GetCategory() != "" && explained[synopsis] {
				shared = append(shared, "--"+flag.Names()[0])
			} else if flag != cli.HelpFlag {
				explained[synopsis] = true
				fmt.Fprintf(page, ".TP\n.B %s\n%s\n", roff(synopsis), roff(usage))
			}
		}
		if shared != nil {
			fmt.Fprintf(page, ".PP\n.na\n.nh\nAs for run: %s\n.br\n.hy\n.ad\n", roff(strings.Join(shared, ", ")))
		}
		describeCommands(page, name, command.VisibleCommands(), explained)
	}
}

// roff keeps text from being read as markup.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, `"`, `\(dq`, "…", "...", "\n", "\n\\&").Replace(text)
}
