package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

func workCommand() *cli.Command {
	return &cli.Command{
		Name:  "work",
		Usage: "list the work under way, and cancel what holds a drain up",
		Flags: clientFlags(),
		Subcommands: []*cli.Command{{
			Name:  "list",
			Usage: "show each request, connection, transaction and job",
			Flags: append(subcommandFlags(),
				&cli.UintFlag{Name: "limit", Usage: "show at most `N`", DefaultText: "all"},
				&cli.StringFlag{Name: "after", Usage: "begin after the work with this `ID`"}),
			Action: listWork,
		}, {
			Name:      "cancel",
			Usage:     "stop waiting for one, and end it where that can be done; it counts as abandoned",
			ArgsUsage: "ID",
			Flags:     subcommandFlags(),
			Action:    withOperands(1, cancelWork),
		}},
	}
}

func listWork(c *cli.Context) error {
	all, page := []report.Work{}, report.WorkPage{Next: c.String("after")}
	for more := true; more; more = page.Next != "" && c.Uint("limit") == 0 {
		params := map[string]any{"cursor": page.Next, "limit": c.Uint("limit")}
		page = report.WorkPage{}
		if err := call(c, "work/list", params, &page); err != nil {
			return err
		}
		all = append(all, page.Work...)
	}
	if page.Unknown != "" {
		fmt.Fprintln(c.App.ErrWriter, "there may be more:", page.Unknown)
	}
	if page.Next != "" {
		fmt.Fprintln(c.App.ErrWriter, "there is more: add --after", page.Next)
	}
	return show(c, all, console.PrintWork)
}

func cancelWork(c *cli.Context, id []string) error {
	var work report.Work
	if err := call(c, "work/cancel", map[string]string{"id": id[0]}, &work); err != nil {
		return err
	}
	return showText(c, work, "cancelled the %s %q\n", work.Kind, work.Text)
}
