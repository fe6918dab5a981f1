package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
)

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

// inheritFlags gives a subcommand the clientFlags that were set on its parent alone.
func inheritFlags(c *cli.Context) error {
	parent := c.Lineage()[1]
	for _, name := range []string{"socket", "json"} {
		if !c.IsSet(name) && parent.IsSet(name) {
			if err := c.Set(name, parent.String(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

const callTimeout = 30 * time.Second

// callAndPrint runs an operation that does not wait, and prints reply as JSON or with show.
func callAndPrint(c *cli.Context, op string, params, reply any, show func(io.Writer)) error {
	if err := inheritFlags(c); err != nil {
		return err
	}
	supervisor, err := connect(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context, callTimeout)
	defer cancel()
	if err := supervisor.Call(ctx, op, params, reply); err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, reply)
	}
	show(c.App.Writer)
	return nil
}
