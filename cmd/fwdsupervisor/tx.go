package main

import (
	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
)

func txCommand() *cli.Command {
	return &cli.Command{
		Name:  "tx",
		Usage: "list transactions, and settle those in doubt",
		Flags: clientFlags(),
		Subcommands: []*cli.Command{{
			Name:   "list",
			Usage:  "show active, in-doubt, heuristic and expired transactions",
			Flags:  subcommandFlags(),
			Action: listTransactions,
		}, {
			Name:        "resolve",
			Usage:       "settle a transaction that is no longer active, and free its locks",
			Description: "This changes the supervisor's record. Settle the transaction in the database first.",
			ArgsUsage:   "ID commit|rollback|forget",
			Flags:       subcommandFlags(),
			Action:      withOperands(2, resolveTransaction),
		}},
	}
}

func listTransactions(c *cli.Context) error {
	var list console.TransactionList
	if err := call(c, "tx/list", struct{}{}, &list); err != nil {
		return err
	}
	return show(c, list, console.PrintTransactions)
}

func resolveTransaction(c *cli.Context, words []string) error {
	request := map[string]string{"tx": words[0], "outcome": words[1]}
	return callAndConfirm(c, "tx/resolve", request, "resolved transaction %q: %s\n", words[0], words[1])
}
