package main

import (
	"fmt"
	"io"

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
			Flags:     subcommandFlags(),
			Action:    releaseLock,
		}},
	}
}

func listLocks(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("locks takes no arguments, but got %q; it has --prefix and the command release", c.Args().First())
	}
	var list console.LockList
	params := map[string]any{"prefix": c.String("prefix"), "limit": c.Uint("limit")}
	return callAndPrint(c, "lock/list", params, &list, func(out io.Writer) { console.PrintLocks(out, list) })
}

func releaseLock(c *cli.Context) error {
	key, err := operands(c, c.Args().Slice(), 1)
	if err != nil {
		return err
	}
	request := map[string]string{"key": key[0]}
	// The reply has no fields, so --json repeats what was asked.
	return callAndPrint(c, "lock/force-release", request, &request, func(out io.Writer) {
		fmt.Fprintf(out, "released lock %q\n", key[0])
	})
}
