package config

import "errors"

func (s *Settings) failoverOptions() []Option {
	return []Option{
		pathOption("standby-file", &s.StandbyFile, "start the app only with the lock on `FILE`, on storage that the servers share"),
		option("standby-group", "", &s.Cluster.Group, parseName(maxName), "only one of the cluster's members with this `NAME` is live"),
		switchOption("standby-warm", "", &s.StandbyWarm, "a backup starts its app, and keeps it suspended"),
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
