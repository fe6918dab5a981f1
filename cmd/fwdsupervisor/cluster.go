package main

import (
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func clusterCommand() *cli.Command {
	return &cli.Command{
		Name:  "cluster",
		Usage: "repair a cluster",
		Subcommands: []*cli.Command{{
			Name:  "recover",
			Usage: "make a stopped member the only voter of a new cluster that has its copy of the state",
			Description: "This is for when the data folders of most voters are lost for good. Stop all members first,\n" +
				"and choose the one that was in the cluster last: what it had not heard of is lost.",
			Flags: append(settingFlags(), jsonFlag(), &cli.BoolFlag{
				Name:  "discard-damaged",
				Usage: "if the folder is damaged, give up the changes from the first damaged one on",
			}),
			Action: recoverCluster,
		}},
	}
}

func recoverCluster(c *cli.Context) error {
	settings, err := loadSettings(c)
	if err != nil {
		return err
	}
	recoverFolder := locks.Recover
	if c.Bool("discard-damaged") {
		recoverFolder = locks.Salvage
	}
	id, err := recoverFolder(settings.DataDir, slog.Default())
	if err != nil {
		return err
	}
	return showText(c, map[string]string{"cluster_id": id}, "%s now holds the cluster %s, with this member as its only voter.\n"+
		"Start this member. Before you start any other, move the folder \"cluster\" out of its --data-dir.\n", settings.DataDir, id)
}
