package main

import (
	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

func reloadCommand() *cli.Command {
	return &cli.Command{
		Name:  "reload",
		Usage: "read the settings file and the secret again, and name what needs a restart",
		Flags: clientFlags(),
		Action: func(c *cli.Context) error {
			var changes config.Changes
			if err := call(c, "reload", struct{}{}, &changes); err != nil {
				return err
			}
			return show(c, changes, console.PrintChanges)
		},
	}
}
