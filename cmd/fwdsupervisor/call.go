package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
)

const callTimeout = 30 * time.Second

// connect first gives a subcommand the clientFlags that were set on its parent alone.
func connect(c *cli.Context) (*control.Client, error) {
	parent := c.Lineage()[1]
	for _, name := range []string{"socket", "json"} {
		if !c.IsSet(name) && parent.IsSet(name) {
			if err := c.Set(name, parent.String(name)); err != nil {
				return nil, err
			}
		}
	}
	return control.NewClient(c.String("socket"))
}

// call runs an operation that does not wait.
func call(c *cli.Context, op string, params, reply any) error {
	supervisor, err := connect(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context, callTimeout)
	defer cancel()
	return supervisor.Call(ctx, op, params, reply)
}

// callAndConfirm is for an operation whose reply has no fields, so --json repeats what was asked.
func callAndConfirm(c *cli.Context, op string, request any, format string, args ...any) error {
	if err := call(c, op, request, new(struct{})); err != nil {
		return err
	}
	return showText(c, request, format, args...)
}

// get reads a route under /v1/.
func get[T any](c *cli.Context, route string) (result T, err error) {
	supervisor, err := connect(c)
	if err == nil {
		err = supervisor.Get(c.Context, route, &result)
	}
	return result, err
}

// show prints value as JSON, or else with forPeople.
func show[T any](c *cli.Context, value T, forPeople func(io.Writer, T)) error {
	if c.Bool("json") {
		return printJSON(c, value)
	}
	forPeople(c.App.Writer, value)
	return nil
}

// showText prints value as JSON, or else the formatted text.
func showText(c *cli.Context, value any, format string, args ...any) error {
	if c.Bool("json") {
		return printJSON(c, value)
	}
	_, err := fmt.Fprintf(c.App.Writer, format, args...)
	return err
}

func printJSON(c *cli.Context, value any) error {
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
