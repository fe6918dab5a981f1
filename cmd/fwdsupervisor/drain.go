package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

func drainCommand() *cli.Command {
	return lifeCommand("drain", "turn new work away and wait for the rest, leaving the app running", minReadyFlag())
}

func resumeCommand() *cli.Command {
	return lifeCommand("resume", "take work again after a drain")
}

func stopCommand() *cli.Command {
	return lifeCommand("stop", "drain, stop the app, and exit with the supervisor's code")
}

func restartCommand() *cli.Command {
	cluster := &cli.BoolFlag{Name: "cluster", Usage: "restart every server, one at a time", DisableDefaultText: true}
	return lifeCommand("restart", "drain, stop the app, start it again and wait until it is ready", minReadyFlag(), cluster)
}

func minReadyFlag() cli.Flag {
	return &cli.UintFlag{Name: "min-ready", Usage: "wait until this `NUMBER` of other servers are ready", DefaultText: "the supervisor's"}
}

// lifeCommand asks the life cycle for op, shows its progress and exits with
// the code in its report.
func lifeCommand(op, usage string, flags ...cli.Flag) *cli.Command {
	timeout := &cli.StringFlag{Name: "timeout", Usage: "`DURATION` to wait; negative waits for ever (default: the supervisor's)"}
	return &cli.Command{
		Name:  op,
		Usage: usage,
		Flags: clientFlags(append(flags, timeout)...),
		Action: func(c *cli.Context) error {
			params := make(map[string]any)
			if err := durationParam(c, "timeout", params); err != nil {
				return err
			}
			if c.IsSet("min-ready") {
				params["min_ready"] = c.Uint("min-ready")
			}
			if c.Bool("cluster") {
				params["cluster"] = true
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
	// The call may wait for ever, so first make sure that the supervisor answers.
	if err := client.Get(c.Context, "status", new(report.Status)); err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	stopShowing := console.ShowProgress(out, client)
	var result report.Report
	err = client.Call(c.Context, op, params, &result)
	stopShowing()
	if err == nil && c.Bool("json") {
		err = printJSON(c, result)
	} else if err == nil {
		console.PrintReport(out, op, result)
	}
	if err != nil {
		return err
	}
	return exitCode(result.ExitCode)
}
