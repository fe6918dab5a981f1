package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
)

const (
	documentRoute   = "directory/xml"
	documentTimeout = 5 * time.Minute
	// maxDocument is past the supervisor's limit, so that it refuses what is cut off here.
	maxDocument = 64<<20 + 1
)

func directoryCommand() *cli.Command {
	expected := &cli.Uint64Flag{Name: "version", Base: 10, Usage: "write only if the directory is at version `N`", DefaultText: "any"}
	class := &cli.StringFlag{Name: "class", Usage: "the node's `CLASS`, such as boolean or integer (default: the one it has, or string)"}
	lines := &cli.BoolFlag{Name: "lines", Usage: "replace all of a node's values with the lines of VALUE", DisableDefaultText: true}
	force := &cli.BoolFlag{Name: "force", Usage: "replace a higher version too", DisableDefaultText: true}
	sub := func(name, args, usage string, action cli.ActionFunc, flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Action: action, Flags: append(flags, subcommandFlags()...)}
	}
	return &cli.Command{
		Name:  "directory",
		Usage: "read and change the directory, FWD's tree of settings",
		Flags: clientFlags(),
		Subcommands: []*cli.Command{
			sub("get", "PATH", "print a node's value", withOperands(1, getNode)),
			sub("set", "PATH VALUE", "set a node's value, and create what is missing of its path", setNode, class, lines, expected),
			sub("delete", "PATH", "remove a node and all below it", withOperands(1, deleteNode), expected),
			sub("list", "[PATH]", "show a node's children", withOperands(1, listNodes, "/")),
			sub("import", "FILE|-", "replace the whole directory, after saving it", withOperands(1, importDirectory), force),
			sub("export", "[FILE]", "write the whole directory as XML", withOperands(1, exportDirectory, "-")),
			sub("watch", "", "print the version, and then each change", watchDirectory),
		},
	}
}

func getNode(c *cli.Context, path []string) error {
	var node console.DirectoryNode
	if err := call(c, "directory/get", map[string]string{"path": path[0]}, &node); err != nil {
		return err
	}
	defer console.WarnIfStale(c.App.ErrWriter, node.Freshness)
	if node.ValueName() == "" && !c.Bool("json") {
		return fmt.Errorf("%s has the class %s and no value: `directory list` shows its children, and --json its attributes", node.Path, node.Class)
	}
	return show(c, node, console.PrintValues)
}

func listNodes(c *cli.Context, path []string) error {
	var list console.DirectoryList
	if err := call(c, "directory/list", map[string]string{"path": path[0]}, &list); err != nil {
		return err
	}
	defer console.WarnIfStale(c.App.ErrWriter, list.Freshness)
	return show(c, list, console.PrintNodes)
}

func deleteNode(c *cli.Context, path []string) error {
	return writeNode(c, "directory/delete", map[string]any{"path": path[0]})
}

func writeNode(c *cli.Context, op string, request map[string]any) error {
	if c.IsSet("version") {
		request["version"] = c.Uint64("version")
	}
	var reply map[string]uint64
	if err := call(c, op, request, &reply); err != nil {
		return err
	}
	return showText(c, reply, "version %d\n", reply["version"])
}

func importDirectory(c *cli.Context, file []string) error {
	supervisor, err := connect(c)
	if err != nil {
		return err
	}
	xml, err := readDocument(file[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context, documentTimeout)
	defer cancel()
	var result wire.Imported
	if err := supervisor.Put(ctx, fmt.Sprint(documentRoute, "?force=", c.Bool("force")), bytes.NewReader(xml), &result); err != nil {
		return fmt.Errorf("cannot import %s: %w", file[0], err)
	}
	return show(c, result, console.PrintImported)
}

func readDocument(name string) (_ []byte, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(file, maxDocument))
}

func exportDirectory(c *cli.Context, file []string) error {
	supervisor, err := connect(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context, documentTimeout)
	defer cancel()
	fresh, err := freshness(c, supervisor)
	if err != nil {
		return err
	}
	xml, err := supervisor.Download(ctx, documentRoute)
	if err != nil {
		return err
	}
	if file[0] == "-" {
		return showText(c, map[string]any{"stale": fresh.Stale, "xml": string(xml)}, "%s", xml)
	}
	// A directory may hold passwords.
	if err := os.WriteFile(file[0], xml, 0o600); err != nil || !c.Bool("json") {
		return err
	}
	return printJSON(c, map[string]any{"stale": fresh.Stale, "file": file[0]})
}

// freshness also warns of a stale copy.
func freshness(c *cli.Context, supervisor *control.Client) (fresh wire.Freshness, err error) {
	ctx, cancel := context.WithTimeout(c.Context, callTimeout)
	defer cancel()
	err = supervisor.Call(ctx, "directory/status", struct{}{}, &fresh)
	console.WarnIfStale(c.App.ErrWriter, fresh)
	return fresh, err
}

func watchDirectory(c *cli.Context) error {
	supervisor, err := connect(c)
	if err != nil {
		return err
	}
	var start *wire.Freshness
	return supervisor.Listen(c.Context, func(event string, data []byte) error {
		var change console.DirectoryChange
		switch {
		case start == nil:
			fresh, err := freshness(c, supervisor)
			if err != nil {
				return err
			}
			start, change = &fresh, console.DirectoryChange{Version: fresh.Version, Paths: []string{"/"}}
		case event != "directory":
			return nil
		default:
			if err := json.Unmarshal(data, &change); err != nil || change.Version < start.Version {
				return err
			}
		}
		if c.Bool("json") {
			return json.NewEncoder(c.App.Writer).Encode(change)
		}
		console.PrintChange(c.App.Writer, change)
		return nil
	})
}
