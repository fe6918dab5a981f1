package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	tableLocks   = "lock"
	tableStats   = "user-table-stat"
	tableTenants = "tenant"
)

// tables give the rows of one member, or of all if that is empty.
var tables = map[string]func(ls *lister, member string) query{
	tableLocks:    (*lister).lockTable,
	"connection":  (*lister).connectionTable,
	"transaction": (*lister).transactionTable,
	tableStats:    (*lister).statTable,
	tableTenants:  func(ls *lister, member string) query { return ls.tenantTable(member, false) },
}

func unknownTable(table string) error {
	return wire.Errorf(wire.NotFound, "there is no meta table %.100q: there are %s", table, strings.Join(slices.Sorted(maps.Keys(tables)), ", "))
}

// Meta returns the rows of a meta table, of this member or of the whole cluster.
func (s *Store) Meta(table string, cluster bool) (any, error) {
	return s.meta(table, cluster, pageRequest{}, "")
}

// MetaPage is explained by package locks.
func (s *Store) MetaPage(table string, cluster bool, limit int, cursor string) (any, error) {
	return s.meta(table, cluster, pageRequest{limit, &cursor}, "rows")
}

func (s *Store) meta(table string, cluster bool, r pageRequest, field string) (any, error) {
	if tables[table] == nil {
		return nil, unknownTable(table)
	}
	if !s.tableOn(table) {
		flag := table + "-table"
		if table == tableStats {
			flag = table
		}
		return nil, wire.Errorf(wire.NotFound, "meta table %q is switched off by --%s=false", table, flag)
	}
	member := s.config.Member
	if cluster {
		member = ""
	}
	q := tables[table](&s.lister, member)
	if table == tableTenants && r.Cursor != nil {
		q = s.lister.tenantTable(member, true)
	}
	q.name = table + "@" + member
	w, err := s.lister.newWalk(q, r)
	if err != nil {
		return nil, err
	}
	p := s.lister.listNow(w)
	p.field = field
	return p, nil
}

func ofMember[Row any](member string, rows []Row, memberOf func(Row) string) []Row {
	return slices.DeleteFunc(rows, func(row Row) bool { return member != "" && memberOf(row) != member })
}

type lockRow struct {
	Key string `json:"key,omitempty"`
	wire.Party
	Waiting bool `json:"waiting"`
}

// lockTable has an item for each key, so that a page never ends within one.
func (ls *lister) lockTable(member string) query {
	return ls.lockQuery("", member, func(lock machine.LockInfo, yield func(any)) {
		for _, p := range lock.Holders {
			p.Prefix = lock.Prefix
			yield(lockRow{lock.Key, p, false})
		}
		for _, p := range lock.Waiters {
			p.Prefix = lock.Prefix
			yield(lockRow{lock.Key, p, true})
		}
	})
}

func (ls *lister) lockQuery(prefix, member string, rows func(machine.LockInfo, func(any))) query {
	return query{
		size: func() int { return ls.machine.LockCount() + ls.machine.SessionCount() + ls.machine.TxCount() },
		view: func() func(int) listing {
			view := ls.machine.LockView(&ls.mu)
			return func(limit int) listing {
				locks := view.List(prefix, member, limit)
				return listing{
					len: locks.Len(), total: locks.Total,
					position: func(i int) position { return position{Text: locks.Key(i)} },
					rows:     func(i int, yield func(any)) { rows(locks.Lock(i), yield) },
				}
			}
		},
	}
}

func (ls *lister) transactionTable(member string) query {
	return query{
		size: func() int { return ls.machine.TxCount() },
		view: func() func(int) listing {
			txs := ls.machine.Transactions()
			return func(int) listing {
				return sortedListing(ofMember(member, txs, func(t machine.TxInfo) string { return t.Member }),
					func(t *machine.TxInfo) position { return position{t.Began, t.ID} },
					func(t *machine.TxInfo) any { return describe(*t) })
			}
		},
	}
}

func (ls *lister) statTable(member string) query {
	return query{view: func() func(int) listing {
		stats := ls.machine.TableStats()
		return func(int) listing {
			return sortedListing(ofMember(member, stats, func(t machine.TableStat) string { return t.Member }),
				func(t *machine.TableStat) position { return position{int64(t.Ordinal), t.Table} },
				func(t *machine.TableStat) any { return t })
		}
	}}
}

func (ls *lister) sessionQuery(member string, list func([]machine.SessionInfo) listing) query {
	return query{view: func() func(int) listing {
		sessions := ls.machine.Sessions()
		return func(int) listing {
			return list(ofMember(member, sessions, func(info machine.SessionInfo) string { return info.Member }))
		}
	}}
}

type connectionRow struct {
	machine.SessionInfo
	Age wire.Duration `json:"age"`
}

func (ls *lister) connectionTable(member string) query {
	return ls.sessionQuery(member, func(sessions []machine.SessionInfo) listing {
		return sortedListing(sessions,
			func(info *machine.SessionInfo) position { return position{Number: int64(info.Ordinal)} },
			func(info *machine.SessionInfo) any { return connectionRow{*info, age(info.Since)} })
	})
}

type tenantRow struct {
	Tenant   string `json:"tenant"`
	Member   string `json:"member"`
	Sessions int    `json:"sessions"`
	oldest   uint64 // the ordinal of its first session
}

// tenantTable is in the order of each row's oldest session. That can change, so
// pages are in the order of the names.
func (ls *lister) tenantTable(member string, byName bool) query {
	return ls.sessionQuery(member, func(sessions []machine.SessionInfo) listing {
		rows := map[[2]string]tenantRow{}
		for _, info := range sessions {
			if names := [2]string{info.Tenant, info.Member}; info.Tenant != "" {
				row := rows[names]
				rows[names] = tenantRow{info.Tenant, info.Member, row.Sessions + 1, min(info.Ordinal, cmp.Or(row.oldest, info.Ordinal))}
			}
		}
		return sortedListing(slices.Collect(maps.Values(rows)), func(row *tenantRow) position {
			if byName {
				return position{Text: row.Tenant + "\x00" + row.Member}
			}
			return position{Number: int64(row.oldest)}
		}, func(row *tenantRow) any { return row })
	})
}
