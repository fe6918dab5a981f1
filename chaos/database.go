package main

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

// A database is PostgreSQL behind a relay on a host of its own, so that it can be cut off.
type database struct {
	server     *testpg.Server
	host       *testnet.Host
	relay      net.Listener
	restarting sync.Mutex
}

func startDatabase(network *testnet.Network) (_ *database, err error) {
	d := &database{}
	if d.host, err = network.AddHost(); err != nil {
		return nil, err
	}
	if err = d.host.Do(func() (err error) {
		d.relay, err = net.Listen("tcp", d.host.Addr.String()+":5432")
		return err
	}); err != nil {
		return nil, err
	}
	if d.server, err = testpg.Start(testpg.Options{}); err != nil {
		return nil, errors.Join(err, d.relay.Close())
	}
	go func() {
		for conn, err := d.relay.Accept(); err == nil; conn, err = d.relay.Accept() {
			go d.pass(conn)
		}
	}()
	return d, nil
}

func (d *database) pass(near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", d.server.Addr())
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (d *database) url() string {
	return strings.Replace(d.server.URL(), d.server.Addr(), d.relay.Addr().String(), 1)
}

func (d *database) close() error { return errors.Join(d.relay.Close(), d.server.Close()) }
