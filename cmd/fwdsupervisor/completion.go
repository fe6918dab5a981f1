package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

// The scripts hold all their words. The library's own run the line being typed
// to ask for them, which after "--" would start the app.
const bashCompletion = `_fwdsupervisor() {
  local -A after=(
%s  )
  local named=fwdsupervisor current=${COMP_WORDS[COMP_CWORD]} word
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -- ]] && return
    [[ ${after[$named/$word]+set} ]] && named+=/$word
  done
  for word in ${after[$named]}; do
    [[ $word == "$current"* && ($word != -* || $current == -*) ]] && COMPREPLY+=("$word")
  done
  return 0
}
complete -o default -F _fwdsupervisor fwdsupervisor
`

const zshCompletion = `#compdef fwdsupervisor
local -A after=(
%s)
local named=fwdsupervisor word
for word in "${(@)words[2,CURRENT-1]}"; do
  [[ $word == -- ]] && { _files; return }
  [[ -n ${after[$named/$word]} ]] && named+=/$word
done
local -a offered=(${=after[$named]})
[[ $PREFIX == -* ]] || offered=(${offered:#-*})
compadd -- $offered || _files
`

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a shell's completion script",
		ArgsUsage: "bash|zsh|fish",
		Action: func(c *cli.Context) (err error) {
			var script string
			switch table := completionTable(c.App.Name, c.App.VisibleCommands(), c.App.VisibleFlags()); strings.Join(c.Args().Slice(), " ") {
			case "bash":
				script = fmt.Sprintf(bashCompletion, table)
			case "zsh":
				script = fmt.Sprintf(zshCompletion, table)
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				err = errors.New("completion takes one of bash, zsh and fish")
			}
			if err == nil {
				_, err = io.WriteString(c.App.Writer, script)
			}
			return err
		},
	}
}

// completionTable has a line for each command, with the words that can follow it.
func completionTable(path string, commands []*cli.Command, flags []cli.Flag) string {
	words, below := []string{"--help"}, ""
	for _, command := range commands {
		words = append(words, command.Name)
		below += completionTable(path+"/"+command.Name, command.VisibleCommands(), command.VisibleFlags())
	}
	for _, flag := range flags {
		if flag != cli.HelpFlag {
			words = append(words, "--"+flag.Names()[0])
		}
	}
	return fmt.Sprintf("    [%s]='%s'\n%s", path, strings.Join(words, " "), below)
}
