package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
)

// settingFlags are the flags of a supervisor. They only collect text: package
// config reads it, the same way as the environment and the file.
func settingFlags() []cli.Flag { return optionFlags(false) }

func optionFlags(locator bool) []cli.Flag {
	flags := []cli.Flag{&cli.StringFlag{Name: "config", Usage: "read settings from the YAML `FILE`", EnvVars: []string{config.EnvPrefix + "CONFIG"}}}
	for _, o := range config.Options() {
		if locator && !o.ForLocator {
			continue
		}
		switch o.Shape {
		case config.Switch:
			flags = append(flags, &cli.BoolFlag{Name: o.Name, Usage: o.Usage, Category: o.Group, DefaultText: o.Default, DisableDefaultText: o.Default == ""})
		case config.List:
			flags = append(flags, &cli.StringSliceFlag{Name: o.Name, Usage: o.Usage, Category: o.Group})
		default:
			flags = append(flags, &cli.StringFlag{Name: o.Name, Usage: o.Usage, Category: o.Group, DefaultText: o.Default})
		}
	}
	return flags
}

func flagValues(c *cli.Context) map[string][]string {
	values := make(map[string][]string)
	for _, o := range config.Options() {
		switch {
		case !c.IsSet(o.Name):
		case o.Shape == config.Switch:
			values[o.Name] = []string{strconv.FormatBool(c.Bool(o.Name))}
		case o.Shape == config.List:
			values[o.Name] = c.StringSlice(o.Name)
		default:
			values[o.Name] = []string{c.String(o.Name)}
		}
	}
	return values
}

func loadSettings(c *cli.Context) (*config.Settings, error) {
	return config.Load(config.Sources{Flags: flagValues(c), Getenv: os.Getenv, File: c.String("config"), Locator: c.Command.Name == "locator"})
}

// givenSettings returns the setting flags that were given, as words.
func givenSettings(c *cli.Context) []string {
	var words []string
	if file := c.String("config"); file != "" {
		words = append(words, "--config="+file)
	}
	values := flagValues(c)
	for _, o := range config.Options() {
		for _, value := range values[o.Name] {
			words = append(words, "--"+o.Name+"="+value)
		}
	}
	return words
}

// clientFlags are the flags of a command that talks to a supervisor.
func clientFlags(more ...cli.Flag) []cli.Flag {
	return append(more, socketFlag(), jsonFlag())
}

func socketFlag() cli.Flag {
	return &cli.StringFlag{Name: "socket", Usage: "`PATH` of the supervisor's socket (default: found in the runtime folders)", EnvVars: []string{control.SocketEnv}}
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON", DisableDefaultText: true}
}

// usageError names the nearest flag in place of printing the whole help.
func usageError(c *cli.Context, err error, _ bool) error {
	unknown, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !ok {
		return err
	}
	if c.Command.Name == c.App.Name {
		return fmt.Errorf("unknown flag --%s; a command's flags go after the command", unknown)
	}
	var names []string
	for _, flag := range c.Command.Flags {
		names = append(names, flag.Names()[0])
	}
	return fmt.Errorf("unknown flag --%s; the nearest known flag is --%s", unknown, config.Nearest(unknown, names))
}
