package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
)

// maxApplicationName is the length to which PostgreSQL cuts a name.
const maxApplicationName = 63

// openQuery gives the open transactions, a reason if that count cannot be trusted,
// whether any session has the name, and some names that this database's sessions have.
const openQuery = `
SELECT count(xact_start), CASE
	WHEN bool_or(query = '<insufficient privilege>') THEN
		'the sessions of another role are hidden: connect as that role, or grant pg_read_all_stats to this one'
	WHEN bool_or(state = 'disabled') THEN 'track_activities is off'
	END, count(*) > 0, array_to_string(ARRAY(
		SELECT DISTINCT '"' || application_name || '"' FROM pg_catalog.pg_stat_activity
		WHERE datname = current_database() AND usename IS NOT NULL AND application_name <> 'fwdsupervisor'
		ORDER BY 1 LIMIT 5), ', ')
FROM pg_catalog.pg_stat_activity
WHERE application_name = $1 AND pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'parallel worker'`

// PostgresOpen counts the open transactions of the sessions that have this
// application_name. It is the Count of a new PostgresSessions.
func PostgresOpen(url, applicationName string) (Counter, error) {
	sessions, err := NewPostgresSessions(url, applicationName)
	if err != nil {
		return nil, err
	}
	return sessions.Count, nil
}

// PostgresSessions are those that have one application_name, in any database of
// a server. It is safe for concurrent use.
type PostgresSessions struct {
	config *pgconn.Config
	name   string

	mu              sync.Mutex
	polled, matched bool
	otherNames      string
}

// NewPostgresSessions checks its arguments, and opens no connection.
func NewPostgresSessions(url, applicationName string) (*PostgresSessions, error) {
	// The server alters any other name, which would then match nothing for ever.
	altered := strings.ContainsFunc(applicationName, func(c rune) bool { return c < ' ' || c > '~' })
	if altered || applicationName == "" || len(applicationName) > maxApplicationName {
		return nil, fmt.Errorf("the application-name must be 1 to %d printable ASCII characters: PostgreSQL cuts or alters any other, so write it as pg_stat_activity shows it", maxApplicationName)
	}
	config, err := parsePostgres(url)
	if err != nil {
		return nil, err
	}
	return &PostgresSessions{config: config, name: applicationName}, nil
}

// Count is a Counter of the sessions' open transactions. Of several hosts it
// adds up all that answer, until it has had both the primary and a server that
// suits the url's target_session_attrs. Standbys alone will do only if the url
// has one host, or asks for a standby.
func (p *PostgresSessions) Count(ctx context.Context) (int, error) {
	t := tally{sessions: p, counts: make(map[server]int)}
	err := eachServer(ctx, p.config, t.visit)
	explicit := p.config.ValidateConnect != nil || pgurl.CountHosts(p.config) == 1
	if explicit && t.usable && ctx.Err() == nil {
		err = nil
	}
	if err = cmp.Or(t.doubt, err); err != nil {
		return 0, fmt.Errorf("cannot count open transactions: %s", pgurl.OneLine(err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polled, p.matched, p.otherNames = true, p.matched || t.matched, cmp.Or(t.otherNames, p.otherNames)
	total := 0
	for _, count := range t.counts {
		total += count
	}
	return total, nil
}

// Unmatched returns an error if Count has succeeded, but has never seen a
// session with the name, even an idle one. Its 0 may then mean a wrong name.
func (p *PostgresSessions) Unmatched() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.polled || p.matched {
		return nil
	}
	others := "nor has any other been seen in its database"
	if p.otherNames != "" {
		others = "its database has sessions named " + p.otherNames
	}
	return fmt.Errorf("the application-name %q has never matched a session; %s", p.name, others)
}

// A tally is what one Count has learnt so far.
type tally struct {
	sessions   *PostgresSessions
	counts     map[server]int
	doubt      error // why a server that answered has no count
	matched    bool
	otherNames string
	// What was among the servers. One that the url only falls back on is usable, but not suitable.
	primary, suitable, usable bool
}

func (t *tally) visit(ctx context.Context, conn *pgconn.PgConn, s server) error {
	if t.doubt = t.read(ctx, conn, s); t.doubt != nil {
		return nil // no other server can make up for it
	}
	var unsuitable error
	if validate := t.sessions.config.ValidateConnect; validate != nil {
		unsuitable = validate(ctx, conn)
	}
	_, secondBest := errors.AsType[*pgconn.NotPreferredError](unsuitable)
	t.primary = t.primary || !s.standby
	t.suitable = t.suitable || unsuitable == nil
	t.usable = t.usable || t.suitable || secondBest
	switch {
	case t.primary && t.suitable:
		return nil
	case unsuitable != nil:
		return errors.New(unsuitable.Error()) // or pgx would come back to the second best
	}
	return errStandby
}

func (t *tally) read(ctx context.Context, conn *pgconn.PgConn, s server) error {
	row, err := queryRow(ctx, conn, 4, openQuery, t.sessions.name)
	if err != nil {
		return err
	}
	count, doubt, matched, otherNames := row[0], row[1], row[2], row[3]
	if doubt != "" {
		return errors.New(doubt)
	}
	t.matched, t.otherNames = t.matched || matched == "t", cmp.Or(otherNames, t.otherNames)
	t.counts[s], err = strconv.Atoi(count)
	return err
}
