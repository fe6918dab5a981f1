package directory_test

import (
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

// Redis numbers nodes as they are made, and a file as they are read. These
// writes make the two differ: /x/late is made after /y, and read before it.
func writeOutOfOrder(n *node) {
	for _, path := range []string{"/x/early", "/y", "/x/late"} {
		n.want("set", `{"path":"`+path+`","value":"old"}`, "version")
	}
}

func wantOnlyLateChanged(t *testing.T, writer *node, others ...*node) {
	t.Helper()
	writer.want("set", `{"path":"/x/late","value":"new"}`, "version")
	for _, n := range append(others, writer, newNode(t, writer.config.Redis, "").open()) {
		n.await("get", `{"path":"/x/late"}`, `"value":"new"`)
		n.want("get", `{"path":"/y"}`, `"value":"old"`, `"stale":false`)
		same(t, n.export(), writer.export())
	}
}

func TestNodeThatStartsFromACurrentCopyWritesTheRightRecords(t *testing.T) {
	t.Parallel()
	n := seeder(t, testredis.New(t, testredis.Options{}).URL()).open()
	writeOutOfOrder(n)
	n.close()
	wantOnlyLateChanged(t, n.open())
	same(t, n.backups(), "")
}

func TestNodesTakeTheNumbersOfARestoredCopy(t *testing.T) {
	t.Parallel()
	server := testredis.New(t, testredis.Options{})
	first := seeder(t, server.URL()).open()
	restorer, other := newNode(t, server.URL(), "").open(), newNode(t, server.URL(), "").open()
	first.close()
	writeOutOfOrder(restorer)
	other.await("get", `{"path":"/x/late"}`, "old")
	command(t, server, "FLUSHALL")
	_, err := restorer.Import(t.Context(), strings.NewReader(restorer.export()), false)
	check(t, err)
	other.await("status", `{}`, `"stale":false`)
	wantOnlyLateChanged(t, other, restorer)
	same(t, other.backups(), "")
}
