package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

const locatorUnit = "fwdsupervisor-locator"

func dropInCommand() *cli.Command {
	return &cli.Command{
		Name:        "drop-in",
		Usage:       "make a packaged unit wait for the file systems that its settings name",
		ArgsUsage:   "UNIT [PATH...]",
		Description: "UNIT is fwdsupervisor@NAME or " + locatorUnit + ". Each PATH is waited for too: name the app's own folders.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Usage: "the unit's settings are in `FILE`", DefaultText: "the packaged unit's, in /etc/fwdsupervisor"},
			&cli.StringFlag{Name: "unit-dir", Usage: "install into `DIR`", DefaultText: "/etc/systemd/system"},
			&cli.BoolFlag{Name: "force", Usage: "replace a different drop-in"},
			jsonFlag(),
		},
		Action: installDropIn,
	}
}

func packagedConfig(unit string) string {
	if instance, ok := strings.CutPrefix(unit, "fwdsupervisor@"); ok && instance != "" {
		return "/etc/fwdsupervisor/" + instance + "/config.yaml"
	} else if unit == locatorUnit {
		return "/etc/fwdsupervisor/locator.yaml"
	}
	return ""
}

func describeDropIn(c *cli.Context) (dropIn systemd.DropIn, err error) {
	dropIn.Name = strings.TrimSuffix(c.Args().First(), ".service")
	file := cmp.Or(c.String("config"), packagedConfig(dropIn.Name))
	if dropIn.Name == "" || file == "" {
		return dropIn, errors.New("name a packaged unit, as in: fwdsupervisor systemd drop-in fwdsupervisor@shop /srv/shop; any other needs --config")
	}
	given := append([]string{file}, c.Args().Tail()...)
	for i, path := range given {
		if strings.HasPrefix(path, "-") {
			return dropIn, fmt.Errorf("%s is no path: flags go before the unit's name", path)
		}
		if given[i], err = filepath.Abs(path); err != nil {
			return dropIn, fmt.Errorf("cannot find %s: %w", path, err)
		}
	}
	// The unit reads its settings in the root folder, and without our variables.
	here, err := os.Getwd()
	if err = cmp.Or(err, os.Chdir("/")); err != nil {
		return dropIn, fmt.Errorf("cannot change the working directory: %w", err)
	}
	defer func() { err = errors.Join(err, os.Chdir(here)) }()
	settings, err := config.Load(config.Sources{File: given[0], Getenv: func(string) string { return "" }, Locator: dropIn.Name == locatorUnit})
	if err != nil {
		return dropIn, err
	}
	adviseOnUnit(c, settings)
	if !settings.Locator {
		dropIn.After = localServers(os.DirFS("/etc"))
	}
	dropIn.Paths, err = neededPaths(settings, given...)
	return dropIn, err
}

func installDropIn(c *cli.Context) error {
	dropIn, err := describeDropIn(c)
	if err != nil {
		return err
	}
	path, err := dropIn.Install(c.String("unit-dir"), c.Bool("force"))
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; --force replaces it", err)
	} else if err != nil {
		return err
	}
	const next = "systemctl daemon-reload"
	return showText(c, map[string]any{"unit": dropIn.Name + ".service", "path": path, "next": []string{next}},
		"Installed %s. To put it into effect:\n  %s\n", path, next)
}
