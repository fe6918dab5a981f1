package main

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
)

func deployCommand(flags ...cli.Flag) *cli.Command {
	command := lifeCommand("deploy", "replace the app with a new release, or keep the old one if that fails", append(switchFlags(flags),
		&cli.StringFlag{Name: "app-version", Usage: "the new release's `VERSION` (default: the digest of --app-files, or the old one)"},
		&cli.StringSliceFlag{Name: "accept-version", Usage: "let it run beside servers of `VERSION`"},
	)...)
	command.ArgsUsage = "[-- COMMAND [ARGUMENT...]]"
	command.Description = "The new app runs the same command unless one is given, in the folder that the app's links now lead to."
	return command
}

func rollbackCommand(flags ...cli.Flag) *cli.Command {
	return lifeCommand("rollback", "deploy the command and folder that were live before the present ones", switchFlags(flags)...)
}

func switchFlags(flags []cli.Flag) []cli.Flag {
	return append(flags,
		&cli.StringFlag{Name: "start-timeout", Usage: "`DURATION` for the new app to become ready (default: the supervisor's)"},
		&cli.StringFlag{Name: "verify-for", Usage: "go back if the new app dies or is unhealthy within `DURATION` (default: the supervisor's)"},
	)
}

// releaseParams copies what names a deploy's release.
func releaseParams(c *cli.Context, params map[string]any) error {
	for _, word := range c.Args().Slice() {
		if !utf8.ValidString(word) {
			return fmt.Errorf("%q is not valid UTF-8", word)
		}
		params["command"] = c.Args().Slice()
	}
	if c.IsSet("app-version") {
		params["app_version"] = c.String("app-version")
	}
	if c.IsSet("accept-version") {
		params["accept_version"] = strings.Split(strings.Join(c.StringSlice("accept-version"), ","), ",")
	}
	return nil
}
