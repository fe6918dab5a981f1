package main

import (
	"github.com/urfave/cli/v2"
)

func locatorCommand() *cli.Command {
	return &cli.Command{
		Name:   "locator",
		Usage:  "run a cluster member that has no app",
		Flags:  optionFlags(true),
		Action: func(c *cli.Context) error { return runNode(c, true) },
	}
}
