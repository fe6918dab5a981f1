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

func (r *claimRequest) claim() (machine.Command, error) {
	err := cmp.Or(required("tx", r.Tx), required("index", r.Index), required("key", r.Key), required("record", string(r.Record)))
	return r.command(machine.OpClaim), err
}

func (r *claimRequest) unclaim() (machine.Command, error) {
	err := cmp.Or(required("tx", r.Tx), required("index", r.Index), optional("key", r.Key), optional("record", string(r.Record)))
	if err == nil && r.Key == "" && r.Record == "" {
		err = wire.Errorf(wire.Invalid, `field "key" or "record" is missing or empty`)
	}
	return r.command(machine.OpUnclaim), err
}
