package main

import (
	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/check"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "check the settings of run without starting anything, and warn of what would lose work",
		ArgsUsage: "[-- COMMAND [ARGUMENT...]]",
		Flags:     append(settingFlags(), jsonFlag()),
		Action: func(c *cli.Context) error {
			settings, err := loadSettings(c)
			if err != nil {
				return err
			}
			plan, err := check.Run(settings, c.Args().Slice())
			if err != nil {
				return err
			}
			return show(c, plan, console.PrintPlan)
		},
	}
}
