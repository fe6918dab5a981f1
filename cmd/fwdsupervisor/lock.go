package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/lockrun"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// exitNotObtained is also what timeout(1) exits with.
const exitNotObtained = 124

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "run a command under a lock, and kill it if the lock is lost",
		ArgsUsage: "KEY -- COMMAND [ARGUMENT...]",
		Description: "The command finds the fencing token in FWDSUPERVISOR_LOCK_TOKEN. The exit code is the command's,\n" +
			"124 if the lock was not obtained or the server is draining, or 123 if the lock or the supervisor was lost.\n" +
			"A drain or stop waits for a command that is running.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "share", Usage: "take a lock that others may share", DisableDefaultText: true},
			&cli.StringFlag{Name: "wait", Value: "30m", Usage: "`DURATION` to wait for the lock; 0 does not wait, negative waits for ever"},
			&cli.BoolFlag{Name: "daemon", Usage: "the command runs until it is stopped: a drain neither waits for it nor refuses it", DisableDefaultText: true},
			&cli.StringFlag{Name: "once-per", Usage: "skip the command if any server has started it in this period of `DURATION`"},
			&cli.UintFlag{Name: "skipped-exit-code", Usage: "exit with `CODE` if --once-per skips the command"},
			socketFlag(),
		},
		Action: runLocked,
	}
}

func runLocked(c *cli.Context) error {
	config, err := lockConfig(c)
	if err != nil {
		return err
	}
	code, err := lockrun.Run(c.Context, config)
	switch {
	case errors.Is(err, lockrun.ErrSkipped):
		// Cron mails whatever a job prints.
		if code = int(c.Uint("skipped-exit-code")); !term.IsTerminal(syscall.Stderr) {
			err = nil
		}
	case errors.Is(err, lockrun.ErrLost):
		code = report.ExitFenced
	case errors.Is(err, lockrun.ErrNotObtained):
		code = exitNotObtained
	case err != nil:
		return err
	}
	if err != nil {
		fmt.Fprintln(c.App.ErrWriter, "fwdsupervisor:", err)
	}
	return exitCode(code)
}

func lockConfig(c *cli.Context) (config lockrun.Config, err error) {
	words := c.Args().Slice()
	dashes := slices.Index(words, "--")
	if dashes < 1 || dashes == len(words)-1 {
		return config, errors.New("lock needs a key and a command, as in: fwdsupervisor lock nightly -- ./backup.sh")
	}
	key, err := operands(c, words[:dashes], 1)
	if err != nil {
		return config, err
	}
	wait, err := wire.ParseDuration(c.String("wait"))
	if err != nil {
		return config, fmt.Errorf("--wait: %w", err)
	}
	period, err := oncePer(c)
	if err != nil {
		return config, err
	}
	supervisor, err := connect(c)
	if err != nil {
		return config, err
	}
	options := client.LockOptions{Share: c.Bool("share"), Wait: wait, NoWait: wait == 0}
	return lockrun.Config{Socket: supervisor.Socket, Key: key[0], Options: options, Command: words[dashes+1:], Daemon: c.Bool("daemon"), OncePer: period}, nil
}

// oncePer is zero if the flag is not given.
func oncePer(c *cli.Context) (time.Duration, error) {
	period, err := wire.ParseDuration(c.String("once-per"))
	switch {
	case !c.IsSet("once-per") && c.IsSet("skipped-exit-code"):
		return 0, errors.New("--skipped-exit-code needs --once-per")
	case !c.IsSet("once-per"):
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("--once-per: %w", err)
	case period < time.Millisecond:
		return 0, errors.New("--once-per must be at least 1ms")
	case c.Bool("share") || c.Bool("daemon"):
		return 0, errors.New("--once-per is for a job that runs alone and ends: it excludes --share and --daemon")
	case c.Uint("skipped-exit-code") > 255:
		return 0, errors.New("--skipped-exit-code can be at most 255")
	}
	return period, nil
}
