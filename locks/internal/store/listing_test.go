package store_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

type listedRow struct{ Key, ID, Session, Tenant, Table string }

type listedPage struct {
	Locks, Transactions, Rows []listedRow
	Next                      string
	Total                     int
}

func parsePage(text string) (p listedPage) {
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		panic(err)
	}
	p.Rows = slices.Concat(p.Rows, p.Locks, p.Transactions)
	return p
}

func walk(page func(cursor string) string) (rows []listedRow, pages int) {
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		p := parsePage(page(cursor))
		rows, cursor = append(rows, p.Rows...), p.Next
	}
	return rows, pages
}

func numberedKeys(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("k%05d", i))
	}
	return keys
}

func TestPagesHaveEachLockThatIsHeldThroughoutOnce(t *testing.T) {
	t.Parallel()
	for _, n := range []int{50, 5000} { // in turn, and aside
		m, keys, turn := alone(t), numberedKeys(n), 0
		ann, bob := m.Session("ann"), m.Session("bob")
		ann.Lock(strings.Join(keys, " "), "").OK()
		rows, pages := walk(func(cursor string) string {
			turn++
			bob.Lock(fmt.Sprint("k-behind", turn, " other", turn), "").OK()
			return m.Send("lock/list", `"prefix":"k","limit":%d,"cursor":%q`, n/10, cursor).OK().JSON
		})
		logtest.Equal(t, pages, 11)
		logtest.Equal(t, slices.EqualFunc(rows[1:], keys, func(row listedRow, key string) bool { return row.Key == key }), true)
		logtest.Equal(t, strings.Count(m.Table("lock"), `"key"`), n+2*turn)
	}
}

func TestAWalkSortsOnceAndANewWalkSeesWhatIsNew(t *testing.T) {
	m := alone(t)
	ann := m.Session("ann")
	ann.Lock("a b c", "").OK()
	list := func(cursor string) listedPage {
		return parsePage(m.Send("lock/list", `"limit":1,"cursor":%q`, cursor).OK().JSON)
	}
	second := list(list("").Next)
	ann.Lock("d", "").OK()
	logtest.Equal(t, list(second.Next).Total, 3)
	logtest.Equal(t, list(list("").Next).Total, 4)
}

func TestEveryListingHasPages(t *testing.T) {
	m := alone(t)
	for i := range 5 {
		id := m.Send("session/open", `"tenant":"t%d"`, i).OK().Session
		m.Send("tx/begin", `"session":%q`, id).OK()
		m.Send("lock/acquire", `"session":%q,"key":"k%d","table":"orders"`, id, i).OK()
	}
	for _, table := range []string{"lock", "connection", "transaction", "user-table-stat", "tenant"} {
		rows, pages := walk(func(cursor string) string {
			return string(must(json.Marshal(must(m.MetaPage(table, false, 2, cursor)))))
		})
		if whole := parsePage(`{"rows":` + m.Table(table) + `}`).Rows; pages != 3 || len(rows) != 5 || !slices.Equal(rows, whole) {
			t.Errorf("%s has %v in %d pages, and %v whole", table, rows, pages, whole)
		}
	}
	rows, pages := walk(func(cursor string) string { return m.Send("tx/list", `"limit":2,"cursor":%q`, cursor).OK().JSON })
	logtest.Equal(t, pages == 3 && slices.Equal(rows, parsePage(m.Send("tx/list", "").OK().JSON).Rows), true)

	foreign := parsePage(m.Send("tx/list", `"limit":1`).OK().JSON).Next
	m.Send("lock/list", `"cursor":%q`, foreign).Fails(wire.Invalid, "cursor")
	m.Send("lock/list", `"cursor":"?"`).Fails(wire.Invalid, "cursor")
	m.Send("tx/list", `"limit":-1`).Fails(wire.Invalid, "limit")
}

func TestManyLongListingsAtOnceAreAllAnswered(t *testing.T) {
	t.Parallel()
	m := alone(t)
	m.Session("ann").Lock(strings.Join(numberedKeys(3000), " "), "").OK()
	var calls []*logtest.Call
	for range 20 {
		calls = append(calls, m.Send("lock/list", `"limit":1`))
	}
	for _, call := range calls {
		logtest.Equal(t, parsePage(call.OK().JSON).Total, 3000)
	}
}

func TestAContendedLockShowsItsFirstParties(t *testing.T) {
	m := alone(t)
	for i := range 12 {
		m.Session(fmt.Sprint("holder", i)).Lock("k", `,"mode":"share"`).OK()
	}
	for i := range 12 {
		m.Session(fmt.Sprint("waiter", i)).Lock("k", `,"wait":-1`)
	}
	m.Send("lock/status", `"key":"k"`).OK()
	text := string(must(json.Marshal(m.Contended(5))))
	if strings.Count(text, `"name"`) != 20 || strings.Contains(text, "er10") || strings.Contains(text, "er11") || !strings.Contains(text, `"holding":12,"waiting":12`) {
		t.Fatal(text)
	}
}
