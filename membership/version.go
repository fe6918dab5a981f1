package membership

// SetVersion says that the cluster has reached version. Gossip then turns away
// the members that do not understand it, and they say why.
func (c *Cluster) SetVersion(version int) {
	c.announce(func(metadata *metadata) { metadata.Protocol = version })
	if c.config.Consensus.Identity().Version < version {
		if err := c.config.Consensus.RememberVersion(version); err != nil {
			c.config.Log.Warn("cannot store the cluster's version; the next start learns it from the log", "error", err)
		}
	}
}

// Outdated names the members in gossip that do not understand version, whether
// they have joined or not.
func (c *Cluster) Outdated(version int) (names []string) {
	_, live := c.view.snapshot()
	for _, other := range live {
		if other.understands() < version {
			names = append(names, other.Name)
		}
	}
	return names
}

func (c *Cluster) logOutdated(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outdated != name {
		c.outdated = name
		c.config.Log.Warn("refused a member that is too old: upgrade it", "member", name)
	}
}
