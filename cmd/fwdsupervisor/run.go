package main

import (
	"errors"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/logpipe"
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
	log, pipe := newLogger(settings)
	defer pipe.Close()
	code, err := node.Run(node.Config{Settings: settings, Command: c.Args().Slice(), Version: version, Log: log, DroppedLines: pipe.Dropped})
	if err != nil {
		log.Error(err.Error())
	}
	return exitCode(code)
}

func newLogger(s *config.Settings) (log *slog.Logger, pipe *logpipe.Pipe) {
	pipe = logpipe.New(os.Stderr, 0, func(lines int64) { log.Warn("the log's reader fell behind, and lines were dropped", "count", lines) })
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(pipe, options)), pipe
	}
	return slog.New(slog.NewTextHandler(pipe, options)), pipe
}
