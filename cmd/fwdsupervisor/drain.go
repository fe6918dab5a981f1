package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/node"
	"github.com/fwdsupervisor/fwdsupervisor/internal/wire"
)

func drainCommand() *cli.Command {
	return lifeCommand("drain", "turn new work away and wait for the rest, leaving the app running")
}

func resumeCommand() *cli.Command {
	return lifeCommand("resume", "take work again after a drain")
}

func stopCommand() *cli.Command {
	return lifeCommand("stop", "drain, stop the app, and exit with the supervisor's code")
}

// lifeCommand asks the life cycle for op, shows its progress and exits with
// the code in its report.
func lifeCommand(op, usage string) *cli.Command {
	timeout := &cli.StringFlag{Name: "timeout", Usage: "`DURATION` to wait; negative waits for ever (default: the supervisor's)"}
	return &cli.Command{
		Name:  op,
		Usage: usage,
		Flags: clientFlags(timeout),
		Action: func(c *cli.Context) error {
			params := make(map[string]any)
			if err := durationParam(c, "timeout", params); err != nil {
				return err
			}
			return awaitReport(c, op, params)
		},
	}
}

// durationParam copies a flag into params if it was given.
func durationParam(c *cli.Context, flag string, params map[string]any) error {
	if !c.IsSet(flag) {
		return nil
	}
	d, err := wire.ParseDuration(c.String(flag))
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	params[flag] = wire.Duration(d)
	return nil
}

func awaitReport(c *cli.Context, op string, params map[string]any) error {
	client, err := connect(c)
	if err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	stopShowing := console.ShowProgress(out, client)
	var report node.Report
	err = client.Call(c.Context, op, params, &report)
	stopShowing()
	if err == nil && c.Bool("json") {
		err = printJSON(c, report)
	} else if err == nil {
		console.PrintReport(out, op, report)
	}
	if err != nil {
		return err
	}
	return exitCode(report.ExitCode)
}
