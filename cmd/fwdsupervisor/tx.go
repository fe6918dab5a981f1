package main

import (
	"fmt"
	"io"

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
			Action:      resolveTransaction,
		}},
	}
}

func listTransactions(c *cli.Context) error {
	var list console.TransactionList
	return callAndPrint(c, "tx/list", struct{}{}, &list, func(out io.Writer) { console.PrintTransactions(out, list) })
}

func resolveTransaction(c *cli.Context) error {
	words, err := operands(c, c.Args().Slice(), 2)
	if err != nil {
		return err
	}
	request := map[string]string{"tx": words[0], "outcome": words[1]}
	// The reply has no fields, so --json repeats what was asked.
	return callAndPrint(c, "tx/resolve", request, &request, func(out io.Writer) {
		fmt.Fprintf(out, "resolved transaction %q: %s\n", words[0], words[1])
	})
}
