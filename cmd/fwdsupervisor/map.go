package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
)

func mapCommand() *cli.Command {
	ifVersion := func() cli.Flag {
		return &cli.Uint64Flag{Name: "if-version", Usage: "fail unless the entry has this `VERSION`; 0 if it must not exist", DefaultText: "any"}
	}
	return &cli.Command{
		Name:  "map",
		Usage: "read and change the shared maps",
		Flags: clientFlags(),
		Subcommands: []*cli.Command{{
			Name:      "list",
			Usage:     "show a map's entries",
			ArgsUsage: "MAP",
			Flags:     append(subcommandFlags(), &cli.StringFlag{Name: "prefix", Usage: "show only the keys that start with `TEXT`"}),
			Action:    withOperands(1, listMap),
		}, {
			Name:      "get",
			Usage:     "print an entry's value, which is JSON",
			ArgsUsage: "MAP KEY",
			Flags:     subcommandFlags(),
			Action:    withOperands(2, getEntry),
		}, {
			Name:      "put",
			Usage:     "store JSON as an entry's value; - reads it from standard input",
			ArgsUsage: "MAP KEY VALUE",
			Flags: append(subcommandFlags(), ifVersion(),
				&cli.StringFlag{Name: "ttl", Usage: "delete the entry after `DURATION`"},
				&cli.BoolFlag{Name: "string", Usage: "the value is plain text, to be stored as a JSON string", DisableDefaultText: true}),
			Action: putEntry,
		}, {
			Name:      "delete",
			Usage:     "remove an entry",
			ArgsUsage: "MAP KEY",
			Flags:     append(subcommandFlags(), ifVersion()),
			Action:    withOperands(2, deleteEntry),
		}},
	}
}

func listMap(c *cli.Context, name []string) error {
	list := console.MapList{Entries: []console.MapEntry{}}
	request := map[string]string{"map": name[0], "prefix": c.String("prefix")}
	for more := true; more; {
		var page struct {
			console.MapList
			Next string
		}
		if err := call(c, "map/list", request, &page); err != nil {
			return err
		}
		list.Entries = append(list.Entries, page.Entries...)
		request["cursor"], more = page.Next, page.Next != ""
	}
	return show(c, list, console.PrintMap)
}

func entryRequest(c *cli.Context, words []string) map[string]any {
	request := map[string]any{"map": words[0], "key": words[1]}
	if c.IsSet("if-version") {
		request["version"] = c.Uint64("if-version")
	}
	return request
}

func getEntry(c *cli.Context, words []string) error {
	entry := console.MapEntry{Key: words[1]}
	if err := call(c, "map/get", entryRequest(c, words), &entry); err != nil {
		return err
	}
	return showText(c, entry, "%s\n", entry.Value)
}

func putEntry(c *cli.Context) error {
	words, err := operands(c, escapeValues(c), 3)
	if err != nil {
		return err
	}
	request := entryRequest(c, words)
	if request["value"], err = entryValue(c, words[2]); err != nil {
		return err
	}
	if c.IsSet("ttl") {
		request["ttl"] = c.String("ttl")
	}
	entry := console.MapEntry{Key: words[1]}
	if err := call(c, "map/put", request, &entry); err != nil {
		return err
	}
	return showText(c, entry, "version %d\n", entry.Version)
}

func entryValue(c *cli.Context, word string) (value any, err error) {
	text := []byte(word)
	if word == "-" {
		if text, err = io.ReadAll(io.LimitReader(c.App.Reader, wire.MaxRequest+1)); err != nil {
			return nil, fmt.Errorf("cannot read the value: %w", err)
		}
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
	}
	switch {
	case len(text) > wire.MaxRequest:
		return nil, errors.New("the value is too large: the limit is 1 MiB")
	case !utf8.Valid(text):
		return nil, errors.New("the value is not valid UTF-8")
	case c.Bool("string"):
		return string(text), nil
	}
	var raw json.RawMessage
	if err := json.Unmarshal(text, &raw); err != nil {
		return nil, fmt.Errorf("the value is not JSON (%w): give --string to store it as text", err)
	}
	return raw, nil
}

func deleteEntry(c *cli.Context, words []string) error {
	request := entryRequest(c, words)
	return callAndConfirm(c, "map/delete", request, "deleted key %q of map %q\n", words[1], words[0])
}
