//nolint:errcheck // They are as brief as the manual has them.
package client_test

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// These are the samples of the manual, for the compiler to check.

var errBusy = errors.New("busy")

var _ = func(ctx context.Context, invoice any) error {
	supervisor, err := client.Dial(ctx, "") // $FWDSUPERVISOR_SOCKET; tries until ctx ends
	if err != nil {
		return err
	}
	defer supervisor.Close()

	session, err := supervisor.OpenSession(ctx, client.SessionOptions{Name: "billing"})
	if err != nil {
		return err
	}
	defer session.Close(ctx)

	lock, err := session.Acquire(ctx, "invoice/42", client.LockOptions{Wait: 5 * time.Second})
	if errors.Is(err, client.Timeout) {
		return errBusy
	} else if err != nil {
		return err
	}
	defer lock.Release(ctx)

	_, err = supervisor.Map("invoices").Put(ctx, "42", invoice, client.IfHeld("invoice/42", lock.Token()))
	return err
}

var _ = func(ctx context.Context, supervisor *client.Client) error {
	directory := supervisor.Directory()
	node, seen, err := directory.Get(ctx, "/server/default/greeting")
	if err == nil {
		_, err = directory.Set(ctx, "/server/default/greeting", node.Value+"!", client.IfVersion(seen.Version))
	}
	return err
}

var _ = func(ctx context.Context, supervisor *client.Client, schedule func(*client.Session, *client.Lock) error) error {
	adopted, err := supervisor.AdoptSessions(ctx, "scheduler")
	if err != nil {
		return err
	}
	if len(adopted) > 0 {
		return schedule(adopted[0].Session, adopted[0].Locks["jobs"])
	}
	session, err := supervisor.OpenSession(ctx, client.SessionOptions{Name: "scheduler", Durable: true, TTL: 2 * time.Minute})
	if err != nil {
		return err
	}
	return schedule(session, nil)
}

type consumer interface {
	FinishAndPause(context.Context) error
	Start(context.Context) error
}

var _ = func(ctx context.Context, session *client.Session, consumer consumer) (err error) {
	err = session.RegisterHook(ctx, client.Hook{
		Name:    "consumer",
		Suspend: consumer.FinishAndPause, // func(context.Context) error
		Resume:  consumer.Start,
	})
	return err
}
