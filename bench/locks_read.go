package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	etcd "go.etcd.io/etcd/client/v3"
)

func init() { register("locks-map-read", measureMapRead) }

func measureMapRead(ctx context.Context, r *rig) (figures []figure, err error) {
	app, err := r.startGated(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, app.stop()) }()
	supervisor, err := r.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer supervisor.Close()
	rival, stop, err := r.startEtcd(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	defer rival.Close()

	entries, value := supervisor.Map("bench"), strings.Repeat("v", 100)
	_, err1 := entries.Put(ctx, "key", value)
	_, err2 := rival.Put(ctx, "key", value)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	ours := slices.Repeat([]pair{func() error {
		_, err := entries.Get(ctx, "key")
		return err
	}}, manyClients)
	theirs := slices.Repeat([]pair{func() error {
		_, err := rival.Get(ctx, "key", etcd.WithSerializable())
		return err
	}}, manyClients)
	few, err1 := race(">= 5", []contender{{"etcd", theirs[:1]}}, contender{"1 client", ours[:1]})
	many, err2 := race(">= 5", []contender{{"etcd", theirs}}, contender{"64 clients, one stream", ours})
	return append(few, many...), errors.Join(err1, err2)
}
