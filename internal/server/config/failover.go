package config

import "errors"

func failoverOptions() []Option {
	return []Option{
		{Name: "standby-file", Usage: "start the app only with the lock on `FILE`, on storage that the servers share",
			set: func(s *Settings, v string) error { return parsePath(&s.StandbyFile, v) }},
		{Name: "standby-group", Usage: "only one of the cluster's members with this `NAME` is live",
			set: func(s *Settings, v string) error { return parseName(&s.Cluster.Group, v, maxName) }},
		{Name: "standby-warm", Shape: Switch, Usage: "a backup starts its app, and keeps it suspended",
			set: func(s *Settings, v string) error { return parseSwitch(&s.StandbyWarm, v) }},
	}
}

func (s *Settings) checkFailover() error {
	switch {
	case s.StandbyWarm && s.Cluster.Group == "":
		return errors.New("--standby-warm needs --standby-group")
	case s.StandbyFile != "" && s.Clustered():
		return errors.New("--standby-file is for servers that are in no cluster; in one, use --standby-group")
	case s.Cluster.Group != "" && !s.Clustered() && !s.awaitsDirectory:
		return errors.New("--standby-group needs a cluster: give --locators or --database")
	}
	return nil
}

// StartsSuspended tells whether the first app takes no work until it is resumed.
func (s *Settings) StartsSuspended() bool { return s.StartSuspended || s.StandbyWarm }
