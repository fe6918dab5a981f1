package raftlog

import (
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger puts raft's log at the debug level: it reports each missed
// heartbeat as an error, and the membership says in its own words what matters.
func raftLogger(log *slog.Logger) hclog.Logger {
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	output := slog.NewLogLogger(log.Handler(), slog.LevelDebug).Writer()
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Info, Output: output, DisableTime: true})
}
