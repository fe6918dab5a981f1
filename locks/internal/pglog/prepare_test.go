package pglog

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

func (r *rig) prepare(parameters string) error { return Prepare(r.Context(), r.url+parameters, "shop") }

func TestPrepare(t *testing.T) {
	runOnOneServer(t, map[string]func(*rig){
		"several at once": func(r *rig) {
			errs := make(chan error)
			for i := range 8 {
				go func() { errs <- Prepare(r.Context(), r.url, fmt.Sprint(i%2)) }()
			}
			for range 8 {
				check(r.T, <-errs)
			}
			logtest.Equal(r, r.number("SELECT count(*) FROM fwdsupervisor.snapshots"), 2)
		},
		"a schema of its own is enough": func(r *rig) {
			r.exec("CREATE ROLE owner LOGIN PASSWORD 's3cret'")
			wantError(r.T, r.prepare("&user=owner&password=s3cret"), "permission denied for database")
			r.exec("CREATE SCHEMA fwdsupervisor AUTHORIZATION owner")
			r.joinAs("a", "owner").put("k", 1).OK()
		},
		"another role needs grants": func(r *rig) {
			const guest = "&user=guest&password=s3cret"
			check(r.T, r.prepare(""))
			r.exec("CREATE ROLE guest LOGIN PASSWORD 's3cret'")
			wantError(r.T, r.prepare(guest), "permission denied for schema fwdsupervisor")
			r.exec("GRANT USAGE ON SCHEMA fwdsupervisor TO guest", "GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA fwdsupervisor TO guest")
			wantError(r.T, r.prepare(guest), "DELETE on fwdsupervisor.entries")
			r.exec("GRANT DELETE ON ALL TABLES IN SCHEMA fwdsupervisor TO guest")
			r.config.snapshotAfter = tenEntries
			r.joinAs("a", "guest").writeUntil(oldestEntry, 1)
		},
		"a newer format": func(r *rig) {
			a := r.joinApart("a")
			a.shutOut()
			r.exec("UPDATE fwdsupervisor.format SET version = 2")
			wantError(r.T, r.prepare(""), "cannot use the database: the schema fwdsupervisor has format 2")
			a.letIn()
			a.wantBroken("has format 2")
		},
		"a read-only server": func(r *rig) {
			ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
			defer cancel()
			wantError(r.T, Prepare(ctx, r.url+"&default_transaction_read_only=on", "shop"), "give the url of the primary")
		},
		"the first host that answers": func(r *rig) {
			check(r.T, Prepare(r.Context(), strings.Replace(r.url, "@", fmt.Sprintf("@127.0.0.2:%d,", r.admin.Config().Port), 1), "shop"))
		},
	})
}

func TestPrepareWaitsForAServerThatIsDown(t *testing.T) {
	t.Parallel()
	server := testpg.New(t, testpg.Options{})
	check(t, server.Stop())
	prepared := make(chan error, 1)
	go func() { prepared <- Prepare(t.Context(), server.URL(), "shop") }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	wantError(t, Prepare(ctx, server.URL()+"&password=s3cret", "shop"), "connection refused")
	check(t, server.Restart())
	check(t, <-prepared)
}

func TestOnlyANameServerThatFailsIsWaitedFor(t *testing.T) {
	config, err := pgurl.Parse("postgres://shop:s3cret@db.invalid/shop")
	check(t, err)
	for _, unknown := range []bool{true, false} {
		config.LookupFunc = func(_ context.Context, host string) ([]string, error) {
			return nil, &net.DNSError{Name: host, Err: "no address", IsNotFound: unknown}
		}
		err := prepare(t.Context(), config, "shop")
		wantError(t, err, "lookup db.invalid: no address")
		logtest.Equal(t, mayPass(err), !unknown)
	}
}
