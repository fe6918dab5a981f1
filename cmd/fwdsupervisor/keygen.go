package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
)

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name:      "keygen",
		Usage:     "make a cluster's secret, and print it or write it to a new file that only you can read",
		ArgsUsage: "[FILE]",
		Flags:     []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			secret := peer.NewSecretText()
			switch {
			case c.NArg() > 1:
				return errors.New("keygen takes one file at most")
			case c.NArg() == 1:
				file, err := os.OpenFile(c.Args().First(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
				if err != nil {
					return err
				}
				_, err = fmt.Fprintln(file, secret)
				return errors.Join(err, file.Close())
			}
			return showText(c, map[string]string{"secret": secret}, "%s\n", secret)
		},
	}
}
