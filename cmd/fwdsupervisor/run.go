package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/node"
)

func runCommand() *cli.Command {
	flags := settingFlags()
	return &cli.Command{
		Name:      "run",
		Usage:     "run an app, and drain it before it is stopped",
		ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Description: "Each flag is also a variable, such as FWDSUPERVISOR_STOP_SIGNAL, and a key in the --config file.\n" +
			"A flag wins over the variable, and that over the file. Durations are 30s, 2m or a number of seconds.",
		Flags:              flags,
		CustomHelpTemplate: runHelp(flags),
		Action:             runNode,
	}
}

func locatorCommand() *cli.Command {
	return &cli.Command{
		Name:   "locator",
		Usage:  "run a cluster member that has no app",
		Flags:  optionFlags(true),
		Action: runNode,
	}
}

func runNode(c *cli.Context) error {
	settings, err := loadSettings(c)
	if err != nil {
		return err
	}
	if !settings.Locator && !c.Args().Present() {
		return errors.New("run needs the app's command, as in: fwdsupervisor run --gate :8080=127.0.0.1:8081 -- catalina.sh run")
	}
	log := newLogger(settings)
	defer log.pipe.Close()
	code, err := node.Run(node.Config{
		Settings: settings, Command: c.Args().Slice(), Version: version,
		Log: log.Logger, LogLevel: &log.level, Named: log.setName, DroppedLines: log.pipe.Dropped,
	})
	if err != nil {
		log.Error(err.Error())
	}
	return exitCode(code)
}
