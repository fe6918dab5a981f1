package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "show the state, the work under way and what a drain waits for",
		Flags: clientFlags(),
		Action: func(c *cli.Context) error {
			status, err := getStatus(c)
			if err != nil {
				return err
			}
			if c.Bool("json") {
				return printJSON(c, status)
			}
			console.PrintStatus(c.App.Writer, status)
			return nil
		},
	}
}

func healthCommand() *cli.Command {
	return &cli.Command{
		Name:  "health",
		Usage: "exit 0 if the server is ready and 1 if it is not, for a HEALTHCHECK",
		Flags: clientFlags(),
		Action: func(c *cli.Context) error {
			status, err := getStatus(c)
			if err != nil {
				return err
			}
			if c.Bool("json") {
				err = printJSON(c, map[string]any{"ready": status.Ready, "state": status.State})
			} else {
				_, err = fmt.Fprintln(c.App.Writer, status.State)
			}
			if !status.Ready {
				return exitCode(1)
			}
			return err
		},
	}
}

func getStatus(c *cli.Context) (status report.Status, err error) {
	client, err := connect(c)
	if err == nil {
		err = client.Get(c.Context, "status", &status)
	}
	return status, err
}
