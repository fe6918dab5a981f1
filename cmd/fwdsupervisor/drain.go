package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

func lifeCommands() []*cli.Command {
	minReady := &cli.UintFlag{Name: "min-ready", Usage: "wait until this `NUMBER` of other servers are ready", DefaultText: "the supervisor's"}
	cluster := &cli.BoolFlag{Name: "cluster", Usage: "do so on every server of this service, one at a time", DisableDefaultText: true}
	member := &cli.StringFlag{Name: "member", Usage: "do so on the member `NAME` of this cluster"}
	reason := &cli.StringFlag{Name: "reason", Usage: "`TEXT` that members shows until the server is resumed"}
	return []*cli.Command{
		lifeCommand("drain", "turn new work away and wait for the rest, leaving the app running", minReady, member, reason),
		lifeCommand("resume", "take work again after a drain", member),
		lifeCommand("stop", "drain, stop the app, and exit with the supervisor's code"),
		lifeCommand("restart", "drain, stop the app, start it again and wait until it is ready", minReady, member, cluster),
		deployCommand(minReady, cluster), rollbackCommand(minReady, cluster),
	}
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
			for _, flag := range []string{"timeout", "start-timeout", "verify-for"} {
				if !c.IsSet(flag) {
					continue
				}
				d, err := wire.ParseDuration(c.String(flag))
				if err != nil {
					return fmt.Errorf("--%s: %w", flag, err)
				}
				params[strings.ReplaceAll(flag, "-", "_")] = wire.Duration(d)
			}
			if err := releaseParams(c, params); err != nil {
				return err
			}
			if c.IsSet("min-ready") {
				params["min_ready"] = c.Uint("min-ready")
			}
			for _, flag := range []string{"member", "reason"} {
				if c.IsSet(flag) {
					params[flag] = c.String(flag)
				}
			}
			if c.Bool("cluster") {
				params["cluster"] = true
			}
			return awaitReport(c, op, params)
		},
	}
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
	if err != nil {
		return err
	}
	err = show(c, result, func(out io.Writer, r report.Report) { console.PrintReport(out, op, r) })
	return cmp.Or[error](err, exitCode(result.ExitCode))
}
