package config

import (
	"errors"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/accesslog"
)

func (s *Settings) accessLogOptions() []Option {
	return []Option{
		{Name: "access-log", isPath: true, Usage: "append a line for each request of the HTTP gates to `FILE`, or with - to stdout",
			set: func(v string) error {
				if s.AccessLog = v; v == accesslog.Stdout {
					return nil
				}
				return parsePath(&s.AccessLog, v)
			}},
		option("access-log-format", "combined", &s.AccessLogJSON, parseEither("combined", "json"), "`FORMAT` of the access log: combined or json"),
	}
}

func (s *Settings) checkAccessLog() error {
	if s.AccessLog != "" && !s.HasHTTPGate() {
		return errors.New("--access-log needs an HTTP gate")
	}
	if s.AccessLog == accesslog.Stdout {
		return nil
	}
	return checkOutput("--access-log", s.AccessLog)
}
