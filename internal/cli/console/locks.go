package console

import (
	"cmp"
	"fmt"
	"io"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// LockList is the reply to lock/list.
type LockList struct {
	Locks []struct {
		Key     string       `json:"key,omitempty"`
		Prefix  string       `json:"prefix,omitempty"`
		Holders []wire.Party `json:"holders"`
		Waiters []wire.Party `json:"waiters"`
	} `json:"locks"`
	Total int `json:"total"`
}

// PrintLocks shows each key's holders, then its waiters in order.
func PrintLocks(out io.Writer, list LockList) {
	if list.Total == 0 {
		fmt.Fprintln(out, "no locks")
		return
	}
	t := newTable(out)
	t.row("KEY", "STATE", "MODE", "TOKEN", "OWNER", "TRANSACTION")
	row := func(key, state string, token any, p wire.Party) {
		t.row(key, state, p.Mode, token, cmp.Or(p.Name, p.Session)+"@"+p.Member, cmp.Or(p.Tx, "-"))
	}
	for _, lock := range list.Locks {
		key := cmp.Or(lock.Key, lock.Prefix+"* (prefix)")
		for _, p := range lock.Holders {
			row(key, "held", p.Token, p)
		}
		for _, p := range lock.Waiters {
			row(key, "waiting", "-", p)
		}
	}
	t.print()
	if more := list.Total - len(list.Locks); more > 0 {
		fmt.Fprintf(out, "and %d more: use --prefix or --limit\n", more)
	}
}

// TransactionList is the reply to tx/list.
type TransactionList struct {
	Transactions []locks.Transaction `json:"transactions"`
}

// PrintTransactions shows one transaction a line.
func PrintTransactions(out io.Writer, list TransactionList) {
	if len(list.Transactions) == 0 {
		fmt.Fprintln(out, "no transactions")
		return
	}
	t := newTable(out)
	t.row("ID", "STATE", "AGE", "OWNER")
	for _, tx := range list.Transactions {
		t.row(tx.ID, tx.State, age(tx.Age), tx.Owner)
	}
	t.print()
}
