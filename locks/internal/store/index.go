package store

import (
	"cmp"
	"encoding/json"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

type claimRequest struct {
	Tx     string   `json:"tx"`
	Index  string   `json:"index"`
	Key    string   `json:"key"`
	Record recordID `json:"record"`
}

// A recordID is a string, or a number as it was written.
type recordID string

func (id *recordID) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || data[0] >= '0' && data[0] <= '9' {
		*id = recordID(data)
		return nil
	}
	if json.Unmarshal(data, (*string)(id)) != nil {
		return wire.Errorf(wire.Invalid, `field "record" must be a string or a number`)
	}
	return nil
}

func (r *claimRequest) command(op machine.Op) machine.Command {
	return machine.Command{Op: op, Tx: r.Tx, Name: r.Index, Key: r.Key, Record: string(r.Record)}
}

func (s *Store) claim(from caller, r *claimRequest) error {
	if err := cmp.Or(required("tx", r.Tx), required("index", r.Index), required("key", r.Key), required("record", string(r.Record))); err != nil {
		return err
	}
	s.ask(r.command(machine.OpClaim), from.reply)
	return nil
}

func (s *Store) unclaim(from caller, r *claimRequest) error {
	if err := cmp.Or(required("tx", r.Tx), required("index", r.Index), optional("key", r.Key), optional("record", string(r.Record))); err != nil {
		return err
	}
	if r.Key == "" && r.Record == "" {
		return wire.Errorf(wire.Invalid, `field "key" or "record" is missing or empty`)
	}
	s.ask(r.command(machine.OpUnclaim), from.reply)
	return nil
}
