package config

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

const (
	defaultMapLimit = 1 << 30
	// In PostgreSQL a snapshot is one value of at most 1 GiB, which has the locks too.
	databaseMapLimit        = 512 << 20
	highestDatabaseMapLimit = 768 << 20
)

func parseSize(into *uint64, text string) (err error) {
	if *into, err = humanize.ParseBytes(text); err != nil || *into == 0 {
		return fmt.Errorf("%q is not a size above zero, such as 512MiB or 2GB", text)
	}
	return nil
}

func (s *Settings) completeMapLimit() error {
	database := s.Cluster.Database != ""
	switch {
	case database && s.MapLimit > highestDatabaseMapLimit:
		return fmt.Errorf("with --database, --map-limit can be at most %dMiB: PostgreSQL stores no snapshot above 1GiB", highestDatabaseMapLimit>>20)
	case s.MapLimit > 0:
	case database:
		s.MapLimit = databaseMapLimit
	default:
		s.MapLimit = defaultMapLimit
	}
	return nil
}
