package wire

import "strconv"

// OnePhase marks an in-doubt record that stands for one transaction of PostgreSQL,
// which is committed without being prepared. The zero value is no mark.
type OnePhase struct {
	Postgres string `json:"postgres"` // the server's system identifier
	XID      string `json:"xid"`
}

// Check refuses what PostgreSQL would not have written.
func (p OnePhase) Check() error {
	if id, err := strconv.ParseInt(p.Postgres, 10, 64); err != nil || strconv.FormatInt(id, 10) != p.Postgres {
		return Errorf(Invalid, `field "one_phase" has the "postgres" %.40q: give the system_identifier of pg_control_system()`, p.Postgres)
	}
	const firstXID = 3 // those below are no transaction's, and count as ended
	if xid, err := strconv.ParseInt(p.XID, 10, 64); err != nil || xid < firstXID {
		return Errorf(Invalid, `field "one_phase" has the "xid" %.40q: give the transaction's txid_current()`, p.XID)
	}
	return nil
}
