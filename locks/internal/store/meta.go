package store

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	tableLocks = "lock"
	tableStats = "user-table-stat"
)

// A scope tells whether a member's rows are wanted.
type scope func(member string) bool

func within[Row any](in scope, rows []Row, memberOf func(Row) string) any {
	return slices.DeleteFunc(rows, func(row Row) bool { return !in(memberOf(row)) })
}

var tables = map[string]func(*machine.Machine, scope) any{
	tableLocks:   lockRows,
	"connection": connectionRows,
	"transaction": func(m *machine.Machine, in scope) any {
		return within(in, describeAll(m.Transactions()), func(t Transaction) string { return t.Member })
	},
	tableStats: func(m *machine.Machine, in scope) any {
		return within(in, m.TableStats(), func(t machine.TableStat) string { return t.Member })
	},
	"tenant": tenantRows,
}

func unknownTable(table string) error {
	return wire.Errorf(wire.NotFound, "there is no meta table %.100q: there are %s", table, strings.Join(slices.Sorted(maps.Keys(tables)), ", "))
}

// Meta returns the rows of a meta table, of this member or of the whole cluster.
func (s *Store) Meta(table string, cluster bool) (any, error) {
	rows := tables[table]
	if rows == nil {
		return nil, unknownTable(table)
	}
	if !s.tableOn(table) {
		flag := table + "-table"
		if table == tableStats {
			flag = table
		}
		return nil, wire.Errorf(wire.NotFound, "meta table %q is switched off by --%s=false", table, flag)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return rows(s.machine, func(member string) bool { return cluster || member == s.config.Member }), nil
}

type lockRow struct {
	Key string `json:"key"`
	machine.Party
	Waiting bool `json:"waiting"`
}

func lockRows(m *machine.Machine, in scope) any {
	keys, _ := m.LockedKeys("", math.MaxInt)
	rows := make([]lockRow, 0, len(keys))
	for _, key := range keys {
		lock := m.Lock(key)
		for _, p := range lock.Holders {
			rows = append(rows, lockRow{key, p, false})
		}
		for _, p := range lock.Waiters {
			rows = append(rows, lockRow{key, p, true})
		}
	}
	return within(in, rows, func(row lockRow) string { return row.Member })
}

type connectionRow struct {
	machine.SessionInfo
	Age wire.Duration `json:"age"`
}

func connectionRows(m *machine.Machine, in scope) any {
	rows := []connectionRow{}
	for _, info := range m.Sessions() {
		rows = append(rows, connectionRow{info, age(info.Since)})
	}
	return within(in, rows, func(row connectionRow) string { return row.Member })
}

type tenantRow struct {
	Tenant   string `json:"tenant"`
	Member   string `json:"member"`
	Sessions int    `json:"sessions"`
}

func tenantRows(m *machine.Machine, in scope) any {
	rows, position := []tenantRow{}, map[tenantRow]int{}
	for _, info := range m.Sessions() {
		if info.Tenant == "" || !in(info.Member) {
			continue
		}
		row := tenantRow{Tenant: info.Tenant, Member: info.Member}
		if _, known := position[row]; !known {
			position[row], rows = len(rows), append(rows, row)
		}
		rows[position[row]].Sessions++
	}
	return rows
}
