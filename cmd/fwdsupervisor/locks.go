package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
)

func locksCommand() *cli.Command {
	return &cli.Command{
		Name:  "locks",
		Usage: "show who holds locks and who waits",
		Flags: clientFlags(
			&cli.StringFlag{Name: "prefix", Usage: "show only the keys that start with `TEXT`"},
			&cli.UintFlag{Name: "limit", Value: 1000, Usage: "show at most `N` keys"},
		),
		Action: listLocks,
		Subcommands: []*cli.Command{{
			Name:      "release",
			Usage:     "take a lock from its holders, who are told that it is lost",
			ArgsUsage: "KEY",
			Flags:     append(subcommandFlags(), &cli.BoolFlag{Name: "prefix", Usage: "KEY is a prefix that is locked", DisableDefaultText: true}),
			Action:    withOperands(1, releaseLock),
		}},
	}
}

func listLocks(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("locks takes no arguments, but got %q; it has --prefix and the command release", c.Args().First())
	}
	var list console.LockList
	params := map[string]any{"prefix": c.String("prefix"), "limit": c.Uint("limit")}
	if err := call(c, "lock/list", params, &list); err != nil {
		return err
	}
	return show(c, list, console.PrintLocks)
}

func releaseLock(c *cli.Context, key []string) error {
	request := map[string]string{"key": key[0]}
	if c.Bool("prefix") {
		request = map[string]string{"prefix": key[0]}
	}
	return callAndConfirm(c, "lock/force-release", request, "released lock %q\n", key[0])
}
