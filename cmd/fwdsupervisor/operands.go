package main

import (
	"flag"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
)

// withOperands makes an action of one that takes count operands. The defaults
// stand in if no word follows the command.
func withOperands(count int, action func(c *cli.Context, words []string) error, defaults ...string) cli.ActionFunc {
	return func(c *cli.Context) error {
		words := defaults
		if c.Args().Present() {
			words = c.Args().Slice()
		}
		found, err := operands(c, words, count)
		if err != nil {
			return err
		}
		return action(c, found)
	}
}

// operands returns the count words that are not flags, and sets the flags among
// them, which package cli stops looking for at the first operand.
func operands(c *cli.Context, words []string, count int) (found []string, err error) {
	late := flag.NewFlagSet("", flag.ContinueOnError)
	late.SetOutput(io.Discard)
	for _, f := range c.Command.Flags {
		define := late.Func
		if _, isSwitch := f.(*cli.BoolFlag); isSwitch {
			define = late.BoolFunc
		}
		for _, name := range f.Names() {
			define(name, "", func(value string) error { return c.Set(f.Names()[0], value) })
		}
	}
	for ; len(words) > 0; words = late.Args() {
		if !utf8.ValidString(words[0]) {
			return nil, fmt.Errorf("%q is not valid UTF-8", words[0])
		}
		found = append(found, words[0])
		if err := late.Parse(words[1:]); err != nil {
			return nil, usageError(c, err, false)
		}
	}
	if c.Bool("help") {
		cli.HelpPrinter(c.App.Writer, cli.CommandHelpTemplate, c.Command)
		return nil, exitCode(0)
	}
	if len(found) != count {
		return nil, fmt.Errorf("got the arguments %q; the usage is: %s %s", found, c.Command.HelpName, c.Command.ArgsUsage)
	}
	return found, nil
}

// subcommandFlags are clientFlags for a command whose parent has them too. Only
// the parent reads the environment, or that would win over the parent's flag.
func subcommandFlags() []cli.Flag {
	socket := socketFlag().(*cli.StringFlag)
	socket.EnvVars = nil
	return []cli.Flag{socket, jsonFlag()}
}
