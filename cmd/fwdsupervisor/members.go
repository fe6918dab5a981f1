package main

import (
	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

func membersCommand() *cli.Command {
	return &cli.Command{
		Name:  "members",
		Usage: "list the cluster's members, and say whose loss would stop it",
		Flags: clientFlags(),
		Action: func(c *cli.Context) error {
			client, err := connect(c)
			if err != nil {
				return err
			}
			var members []report.Member
			if err := client.Get(c.Context, "members", &members); err != nil {
				return err
			}
			if c.Bool("json") {
				return printJSON(c, members)
			}
			console.PrintMembers(c.App.Writer, members)
			return nil
		},
	}
}
