// Command fwdsupervisor wraps an app server and stops it without losing work.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	err := newApp().Run(os.Args)
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "fwdsupervisor:", err)
		os.Exit(report.ExitCodeOf(err))
	}
}

func newApp() *cli.App {
	app := &cli.App{
		Name:    "fwdsupervisor",
		Usage:   "wrap an app server and stop it without losing work",
		Version: version,
		Commands: slices.Concat([]*cli.Command{runCommand()}, lifeCommands(), []*cli.Command{
			reloadCommand(), statusCommand(), workCommand(), healthCommand(), checkCommand(), systemdCommand(),
			lockCommand(), locksCommand(), txCommand(), mapCommand(), directoryCommand(),
		}, backupCommands(), []*cli.Command{
			locatorCommand(), membersCommand(), clusterCommand(), keygenCommand(),
			completionCommand(), manualCommand(),
		}),
		Action:                    chooseCommand,
		OnUsageError:              usageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // main exits
		DisableSliceFlagSeparator: true,
		HideHelpCommand:           true,
	}
	standardize(app.Commands)
	return app
}

// standardize makes every command refuse bad usage the same way.
func standardize(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = usageError
		// Or an app named "help" or "h" would never run.
		command.HideHelpCommand = true
		if command.Action == nil {
			command.Action = chooseCommand
		} else if command.ArgsUsage == "" && len(command.Subcommands) == 0 {
			command.Before = noArguments
		}
		standardize(command.Subcommands)
	}
}

func noArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("%s takes no arguments, but got %q", c.Command.Name, c.Args().First())
	}
	return nil
}

// chooseCommand runs when no command, or an unknown one, was named.
func chooseCommand(c *cli.Context) error {
	if word := c.Args().First(); word != "" && word != "help" {
		var names []string
		for _, command := range c.Command.VisibleCommands() {
			names = append(names, command.Name)
		}
		return fmt.Errorf("unknown command %q; the nearest is %q, and an app is started with: fwdsupervisor run -- COMMAND", word, config.Nearest(word, names))
	}
	help := cli.ShowSubcommandHelp
	if c.Command.Name == c.App.Name {
		help = cli.ShowAppHelp
	}
	if err := help(c); err != nil || c.Args().Present() {
		return err
	}
	return exitCode(report.ExitError)
}
