package main

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

func statusCommand() *cli.Command {
	return readCommand("status", "show the state, the work under way and what a drain waits for", console.PrintStatus)
}

func membersCommand() *cli.Command {
	command := readCommand("members", "list the cluster's members, and say whose loss would stop it", console.PrintMembers)
	list := command.Action
	command.Action = func(c *cli.Context) error {
		if c.Args().Present() {
			return fmt.Errorf("members takes no arguments, but got %q; it has the command remove", c.Args().First())
		}
		return list(c)
	}
	command.Subcommands = []*cli.Command{{
		Name:      "remove",
		Usage:     "forget a member that has left or whose lease has expired, and take back its vote",
		ArgsUsage: "NAME",
		Flags:     subcommandFlags(),
		Action:    withOperands(1, removeMember),
	}}
	return command
}

func removeMember(c *cli.Context, name []string) error {
	request := map[string]string{"name": name[0]}
	return callAndConfirm(c, "members/remove", request, "removed member %q\n", name[0])
}

// readCommand shows the route of the same name.
func readCommand[T any](name, usage string, forPeople func(io.Writer, T)) *cli.Command {
	return &cli.Command{
		Name:  name,
		Usage: usage,
		Flags: clientFlags(),
		Action: func(c *cli.Context) error {
			result, err := get[T](c, name)
			if err != nil {
				return err
			}
			return show(c, result, forPeople)
		},
	}
}

func healthCommand() *cli.Command {
	return &cli.Command{
		Name:  "health",
		Usage: "exit 0 if the server is ready and 1 if it is not, for a HEALTHCHECK",
		Flags: clientFlags(),
		Action: func(c *cli.Context) error {
			status, err := get[report.Status](c, "status")
			if err != nil {
				return err
			}
			text := string(status.State)
			if status.Unhealthy != "" {
				text = fmt.Sprintf("unhealthy: %q", status.Unhealthy)
			}
			err = showText(c, map[string]any{"ready": status.Ready, "state": status.State}, "%s\n", text)
			if !status.Ready {
				return exitCode(1)
			}
			return err
		},
	}
}
