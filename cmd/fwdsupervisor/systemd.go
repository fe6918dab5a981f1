package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

func systemdCommand() *cli.Command {
	return &cli.Command{
		Name:  "systemd",
		Usage: "write a systemd unit that runs a command under the supervisor",
		Subcommands: []*cli.Command{
			unitCommand("print", "show the unit", printUnit),
			unitCommand("install", "write the unit where systemd finds it", installUnit),
			dropInCommand(),
		},
	}
}

// unitCommand gives print and install the same flags, so that one previews the other.
func unitCommand(name, usage string, action func(*cli.Context, systemd.Unit) error) *cli.Command {
	return &cli.Command{
		Name:        name,
		Usage:       usage,
		ArgsUsage:   "-- COMMAND [ARGUMENT...]",
		Description: "The unit is named after --name (default: fwdsupervisor) and passes the flags of run on to it.",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "user-unit", Usage: "write a unit for systemctl --user"},
			&cli.StringFlag{Name: "unit-dir", Usage: "install into `DIR`", DefaultText: "/etc/systemd/system or ~/.config/systemd/user"},
			&cli.BoolFlag{Name: "force", Usage: "replace a different unit of the same name"},
			jsonFlag(),
		}, settingFlags()...),
		Action: func(c *cli.Context) error {
			unit, err := describeUnit(c)
			if err != nil {
				return err
			}
			warnOfVariables(c)
			return action(c, unit)
		},
	}
}

func describeUnit(c *cli.Context) (unit systemd.Unit, err error) {
	if !c.Args().Present() {
		return unit, fmt.Errorf("no command to run: try fwdsupervisor systemd %s [flags] -- COMMAND", c.Command.Name)
	}
	settings, err := loadSettings(c)
	if err != nil {
		return unit, err
	}
	self, err := os.Executable()
	if err != nil {
		return unit, fmt.Errorf("cannot find this program's path: %w", err)
	}
	app, err := exec.LookPath(c.Args().First())
	if err == nil {
		app, err = filepath.Abs(app)
	}
	if err != nil {
		return unit, fmt.Errorf("cannot find the command for the unit: %w", err)
	}
	dir, err := os.Getwd()
	if err != nil {
		return unit, fmt.Errorf("cannot find the working directory: %w", err)
	}
	name := "fwdsupervisor"
	if c.IsSet("name") {
		name = strings.TrimSuffix(c.String("name"), ".service")
	}
	// A socket from the environment is not the unit's.
	if settings.Socket == os.Getenv(control.SocketEnv) && !c.IsSet("socket") {
		settings.Socket = ""
	}
	paths, err := neededPaths(settings, dir, self, app, c.String("config"))
	if err != nil {
		return unit, err
	}
	var after []string
	if !c.Bool("user-unit") {
		after = localServers(os.DirFS("/etc"))
	}
	adviseOnUnit(c, settings)
	flags := givenSettings(c)
	// systemd does not tell a service by which links it came to its folder.
	if target, _ := filepath.EvalSymlinks(dir); target != dir && !settings.Given("app-dir") {
		flags = append(flags, "--app-dir="+dir)
	}
	return systemd.Unit{
		Paths:   paths,
		After:   after,
		Socket:  settings.Socket,
		Name:    name,
		User:    c.Bool("user-unit"),
		Dir:     dir,
		Command: slices.Concat([]string{self, "run"}, flags, []string{"--", app}, c.Args().Tail()),
	}, nil
}

// warnOfVariables names the settings that apply here but will not under systemd.
// They are not copied, because everyone can read a unit.
func warnOfVariables(c *cli.Context) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, config.EnvPrefix) && name != config.EnvPrefix+"CONFIG" {
			fmt.Fprintf(c.App.ErrWriter, "fwdsupervisor: %s is not part of the unit; use a flag or --config\n", name)
		}
	}
}

func printUnit(c *cli.Context, unit systemd.Unit) error {
	text, err := unit.Text()
	if err != nil {
		return err
	}
	return showText(c, map[string]any{"unit": unit.FileName(), "text": text}, "%s", text)
}

func installUnit(c *cli.Context, unit systemd.Unit) error {
	path, err := unit.Install(c.String("unit-dir"), c.Bool("force"))
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w; --force replaces it", err)
	case errors.Is(err, fs.ErrPermission) && !unit.User:
		return fmt.Errorf("%w; run as root or pass --user-unit", err)
	case err != nil:
		return err
	}
	systemctl := "systemctl"
	if unit.User {
		systemctl += " --user"
	}
	next := []string{systemctl + " daemon-reload", systemctl + " enable --now " + unit.FileName()}
	return showText(c, map[string]any{"unit": unit.FileName(), "path": path, "next": next},
		"Installed %s. To start it now and from now on:\n  %s\n", path, strings.Join(next, "\n  "))
}
