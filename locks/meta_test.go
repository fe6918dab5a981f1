package locks_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func TestASwitchTurnsOffOnlyItsOwnMetaTable(t *testing.T) {
	tables := map[string]struct{ flag, row string }{
		"lock":            {"--lock-table", `"key":"k"`},
		"connection":      {"--connection-table", `"tx":"t1","locks":1`},
		"transaction":     {"--transaction-table", `"id":"t1","state":"active"`},
		"user-table-stat": {"--user-table-stat", `"table":"orders","locks":1`},
		"tenant":          {"--tenant-table", `"tenant":"acme","member":"here","sessions":1`},
	}
	for off := range tables {
		store := open(t, locks.Config{Member: "here", TablesOff: []string{off}})
		do := caller(t, store, nil)
		session := sessionWith(func(op string, _ []byte) any { return do(op, []byte(`{"tenant":"acme"}`)) })
		do("tx/begin", []byte(session+`,"id":"t1"}`))
		do("lock/acquire", []byte(session+`,"key":"k","table":"orders"}`))
		for name, table := range tables {
			rows, err := store.Meta(name, false)
			if name == off {
				if err == nil || wire.AsError(err).Code != wire.NotFound || !strings.Contains(err.Error(), table.flag+"=false") {
					t.Errorf("%s is off, and gave %v", name, err)
				}
			} else if text, _ := json.Marshal(rows); err != nil || !strings.Contains(string(text), table.row) {
				t.Errorf("without %s, %s gave %s, %v", off, name, text, err)
			}
		}
	}
}
