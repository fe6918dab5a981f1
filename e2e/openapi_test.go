package e2e

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// To add an operation or a field, describe it in docs/openapi.yaml and use it
// in one of these tours. The test names whatever is missing.
var openAPITours = []func(*contract){tourBackup, tourLocks, tourTransactions, tourMaps, tourMembers, tourDirectory, tourLifeCycle}

func TestOpenAPIDescribesTheServer(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml")
	must(t, err)
	must(t, doc.Validate(t.Context()))
	flags := []string{"--directory", writeFile(t, tempDir(t), "directory.xml", "<directory/>")}
	c := &contract{t: t, doc: doc, s: start(t, spec{flags: flags}), used: map[string]bool{}}
	c.compareRoutes()
	for _, tour := range openAPITours {
		tour(c)
	}
	c.wantAllUsed()
}

func TestOpenAPIDescribesAMember(t *testing.T) {
	long(t)
	doc, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml")
	must(t, err)
	own := freeAddr(t)
	flags := []string{"--locators", own, "--bind", own, "--peer-bind", "127.0.0.1:0", "--app-version", "1"}
	c := &contract{t: t, doc: doc, s: start(t, spec{flags: flags}), used: map[string]bool{}}
	tourMembers(c)
	if left, _ := c.read("status", "status").(object)["lease_left"].(float64); left <= 0 {
		t.Errorf("lease_left is %v", left)
	}
	rolled := c.call("restart", object{"cluster": true, "min_ready": 1, "timeout": 0.05})
	if rolled["error"] == nil || rolled["members"] == nil {
		t.Errorf("a restart with no other server ready gave %v", rolled)
	}
}

// tourBackup needs an empty state, so it is the first.
func tourBackup(c *contract) {
	put := exchange(c.t.Context(), c.s.client(), http.MethodPut, "http://localhost/v1/backup", c.read("backup", "backup").(string))
	equal(c.t, "status of "+put.body, put.code, http.StatusOK)
	c.check(c.operation(http.MethodPut, "backup"), put)
	c.used["PUT backup"] = true
}

func tourLocks(c *contract) {
	a := c.call("session/open", object{"name": "a", "tenant": "acme", "pid": os.Getpid(), "ttl": "1h", "interactive": true, "durable": true})["session"]
	b := c.call("session/open", object{})["session"]
	c.call("session/keepalive", object{"session": a})
	c.call("tx/begin", object{"session": a})
	c.call("lock/acquire", object{"session": a, "key": "k", "mode": "exclusive", "wait": 0, "pool": "p", "table": "orders"})
	c.call("lock/acquire", object{"session": b, "keys": []any{"x", "y"}})
	c.refused("lock/acquire", object{"session": b, "key": "k", "wait": 0}, "locked")
	for _, keys := range []object{{"key": "k"}, {"keys": []any{"k"}}} {
		waiting := c.s.postLater("lock/acquire", object{"session": b, "key": "k"})
		c.s.waitForWaiter("k")
		c.call("lock/status", object{"key": "k"})
		for _, table := range c.doc.Paths.Value("/meta/{table}").Get.Parameters[0].Value.Schema.Value.Enum {
			if rows, _ := c.read("meta/{table}", "meta/"+table.(string)).([]any); len(rows) == 0 {
				c.t.Errorf("meta table %s has no row to check", table)
			}
		}
		c.read("meta/{table}", "meta/connection?limit=1")
		keys["session"] = b
		c.call("lock/cancel", keys)
		wantRefusal(c.t, <-waiting, http.StatusConflict, "timeout")
	}
	c.call("lock/list", object{"prefix": "k", "limit": 5})
	c.call("lock/list", object{"limit": 1, "cursor": ""})
	c.call("tx/list", object{"limit": 1, "cursor": ""})
	c.call("lock/release", object{"session": b, "key": "x", "keep": "share"})
	c.call("lock/release", object{"session": b, "keys": []any{"x"}})
	c.call("lock/force-release", object{"key": "y"})
	c.call("lock/acquire", object{"session": b, "prefix": "p/"})
	c.call("lock/status", object{"key": "p/1"})
	c.call("lock/status", object{"prefix": "p/"})
	c.read("meta/{table}", "meta/lock")
	c.call("lock/cancel", object{"session": b, "prefix": "p/"})
	c.call("lock/release", object{"session": b, "prefix": "p/", "keep": "share"})
	c.call("lock/force-release", object{"prefix": "p/"})
	c.call("session/adopt", object{"name": "nobody"})
	c.call("session/close", object{"session": a})
	c.refused("session/keepalive", object{"session": a}, "not_found")
}

func tourTransactions(c *contract) {
	session := c.s.openSession()
	begin := func(id string) object {
		return c.call("tx/begin", object{"session": session, "id": id, "timeout": 3600})
	}
	tx := begin("t1")
	c.call("index/claim", object{"tx": "t1", "index": "mail", "key": "a", "record": 7})
	c.call("index/release", object{"tx": "t1", "index": "mail", "key": "a", "record": "7"})
	c.call("tx/commit", tx)
	c.call("tx/rollback", begin("t2"))
	c.call("tx/prepare", begin("t3"))
	c.call("tx/heuristic", begin("t4"))
	mark := object{"postgres": "7", "xid": "800"}
	for _, end := range []string{"tx/commit", "tx/rollback"} {
		c.call("tx/prepare", object{"tx": begin(end)["tx"], "one_phase": mark})
		c.call("tx/list", object{})
		c.call(end, object{"tx": end, "one_phase": mark})
	}
	c.call("status", object{})
	c.call("tx/resolve", object{"tx": "t3", "outcome": "commit"})
	c.call("tx/forget", object{"tx": "t4"})
}

func tourMaps(c *contract) {
	token := c.s.call("lock/acquire", object{"session": c.s.openSession(), "key": "guard"})["token"]
	entry := object{"map": "m", "key": "k", "value": object{"a": nil}, "ttl": "1h", "version": 0, "lock": "guard", "token": token}
	entry["version"] = c.call("map/put", entry)["version"]
	entry["version"] = c.call("map/patch", entry)["version"]
	c.call("map/get", object{"map": "m", "key": "k"})
	other := object{"map": "m", "key": "k2", "value": 1, "locks": object{"guard": token}}
	c.call("map/put", other)
	c.call("map/patch", other)
	c.call("map/list", object{"map": "m", "prefix": "k", "limit": 1, "cursor": ""})
	c.call("map/size", object{"map": "m"})
	c.call("once/claim", object{"key": "job", "period": "1h"})
	delete(entry, "value")
	delete(entry, "ttl")
	c.call("map/delete", entry)
	delete(other, "value")
	c.call("map/delete", other)
	c.call("cache/subscribe", object{"cache": "c", "keys": []any{"k"}})
	c.call("cache/invalidate", object{"cache": "c", "keys": []any{"k"}})
}

func tourMembers(c *contract) {
	c.read("members", "members")
	for _, scope := range c.doc.Paths.Value("/meta/{table}").Get.Parameters.GetByInAndName("query", "scope").Schema.Value.Enum {
		c.read("meta/{table}", "meta/connection?scope="+scope.(string))
	}
}

func tourDirectory(c *contract) {
	session := c.s.openSession()
	c.call("directory/lock", object{"session": session, "path": "/a", "mode": "exclusive", "wait": 0})
	node := object{"path": "/a/b", "class": "port", "value": 1, "attributes": []any{object{"name": "n", "value": "v"}}, "version": 0, "session": session}
	version := c.call("directory/set", node)["version"]
	c.call("directory/get", object{"path": "/a/b"})
	c.call("directory/list", object{"path": "/a"})
	c.refused("directory/delete", object{"path": "/a"}, "locked")
	changes := []any{object{"op": "set", "path": "/a/c", "value": true}, object{"op": "delete", "path": "/a/b"}}
	version = c.call("directory/batch", object{"changes": changes, "version": version, "session": session})["version"]
	c.call("directory/delete", object{"path": "/a/c", "version": version, "session": session})
	c.call("directory/unlock", object{"session": session, "path": "/a"})
	c.call("directory/status", object{})
	c.call("directory/export", object{})
	xml := c.read("directory/xml", "directory/xml").(string)
	c.call("directory/import", object{"xml": "<directory/>", "force": true})

	put := exchange(c.t.Context(), c.s.client(), http.MethodPut, "http://localhost/v1/directory/xml?force=true", xml)
	equal(c.t, "status of "+put.body, put.code, http.StatusOK)
	c.check(c.operation(http.MethodPut, "directory/xml"), put)
	c.used["PUT directory/xml"] = true
}

// tourLifeCycle ends the supervisor, so it is the last.
func tourLifeCycle(c *contract) {
	self := c.read("status", "status").(object)["name"]
	c.call("reload", object{})
	c.refused("members/remove", object{"name": "nobody"}, "not_found")
	c.used["POST members/remove"], c.used["POST members/remove name"] = true, true
	c.call("restart", object{"timeout": "1m", "min_ready": 0, "cluster": false, "member": self})
	times := object{"timeout": "1m", "min_ready": 0, "cluster": false, "start_timeout": "1m", "verify_for": 0}
	release := object{"command": []any{"sleep", "600"}, "app_version": "2", "accept_version": []any{""}}
	maps.Copy(release, times)
	c.call("deploy", release)
	c.call("rollback", times)
	events, session := c.s.listenToEvents(), c.s.openSession()
	c.used["GET events"] = true
	c.s.upgrade()
	c.used["GET stream"] = true
	c.check(c.operation(http.MethodGet, "stream"), c.s.read("stream"))

	c.call("job/begin", object{"session": session, "name": "backup", "app_pid": 1, "dry_run": false})
	c.call("job/end", object{"session": session})
	c.call("job/watch", object{"session": session})
	c.s.begin()
	c.call("work/cancel", object{"id": c.call("work/list", object{"limit": 1, "cursor": ""})["work"].([]any)[0].(object)["id"]})
	c.call("hook/register", object{"session": session, "name": "h", "timeout": "1m", "phases": []any{"suspend"}})
	draining := c.s.postLater("drain", object{})
	id := events.next("hook")["id"]
	c.read("status", "status")
	c.call("hook/done", object{"id": id, "session": session, "error": "no luck"})
	c.check(c.operation(http.MethodPost, "drain"), <-draining)
	c.refused("tx/begin", object{"session": session}, "suspended")
	c.call("session/close", object{"session": session})
	c.call("resume", object{"timeout": "1m", "member": self})

	c.s.begin()
	c.call("drain", object{"timeout": 0.05, "min_ready": 0, "member": self, "reason": "a test"})
	c.read("members", "members")
	c.call("stop", object{"timeout": 0})
}

// A contract holds each exchange with a supervisor against the OpenAPI file.
type contract struct {
	t    *testing.T
	doc  *openapi3.T
	s    *supervisor
	used map[string]bool // "METHOD ROUTE" and "METHOD ROUTE FIELD", once accepted
}

// compareRoutes learns the server's routes from its error for an unknown one.
func (c *contract) compareRoutes() {
	var served []string
	for _, list := range regexp.MustCompile(`(GET|PUT|POST) ([a-z][^;"]*)`).FindAllStringSubmatch(c.s.read("").body, -1) {
		for route := range strings.SplitSeq(list[2], ", ") {
			served = append(served, list[1]+" "+route)
		}
	}
	described := slices.Sorted(maps.Keys(c.operations()))
	slices.Sort(served)
	equal(c.t, "routes in the file", described, served)
}

func (c *contract) operations() map[string]*openapi3.Operation {
	all := map[string]*openapi3.Operation{}
	for path, item := range c.doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+path[1:]] = operation
		}
	}
	return all
}

func (c *contract) operation(method, route string) *openapi3.Operation {
	c.t.Helper()
	operation := c.operations()[method+" "+route]
	if operation == nil {
		c.t.Fatalf("the file lacks %s %s", method, route)
	}
	return operation
}

func (c *contract) wantAllUsed() {
	for name, operation := range c.operations() {
		if !c.used[name] {
			c.t.Errorf("no tour uses %s", name)
		}
		for field := range requestSchema(operation).Properties {
			if !c.used[name+" "+field] {
				c.t.Errorf("no tour sends %q to %s", field, name)
			}
		}
	}
}

// call runs an operation that must succeed, once it has failed without each of
// the fields that the file calls required, and with one that the file lacks.
func (c *contract) call(op string, request object) object {
	c.t.Helper()
	operation := c.operation(http.MethodPost, op)
	schema := requestSchema(operation)
	c.validate("the request of "+op, schema, request)
	for _, field := range schema.Required {
		without := maps.Clone(request)
		delete(without, field)
		c.refused(op, without, "invalid")
	}
	misspelt := maps.Clone(request)
	misspelt["undocumented"] = 1
	c.refused(op, misspelt, "invalid")

	got := c.s.post(op, request)
	if got.code != http.StatusOK {
		c.t.Fatalf("%s: %d %s %v", op, got.code, got.body, got.err)
	}
	c.used["POST "+op] = true
	for field := range request {
		c.used["POST "+op+" "+field] = true
	}
	return c.check(operation, got).(object)
}

func (c *contract) refused(op string, request object, code string) {
	c.t.Helper()
	failure, _ := c.check(c.operation(http.MethodPost, op), c.s.post(op, request)).(object)["error"].(object)
	if failure["code"] != code {
		c.t.Errorf("%s %v: got error %v, want %s", op, request, failure, code)
	}
}

func (c *contract) read(route, path string) any {
	c.t.Helper()
	got := c.s.read(path)
	equal(c.t, "status of "+path, got.code, http.StatusOK)
	c.used["GET "+route] = true
	return c.check(c.operation(http.MethodGet, route), got)
}

// check returns the body of a reply that is as the file describes it.
func (c *contract) check(operation *openapi3.Operation, got reply) any {
	c.t.Helper()
	must(c.t, got.err)
	response := operation.Responses.Status(got.code)
	if response == nil {
		response = operation.Responses.Default()
	}
	media := response.Value.Content.Get(got.header.Get("Content-Type"))
	if media == nil {
		c.t.Fatalf("%s: the file lacks content type %q", operation.OperationID, got.header.Get("Content-Type"))
	}
	var body any = got.body
	if got.header.Get("Content-Type") == "application/json" {
		body = decode[any](c.t, got.body)
	}
	c.validate("the reply of "+operation.OperationID, media.Schema.Value, body)
	return body
}

func (c *contract) validate(what string, schema *openapi3.Schema, value any) {
	c.t.Helper()
	forbidExtraFields(schema)
	if err := schema.VisitJSON(value); err != nil {
		c.t.Errorf("%s: %v", what, err)
	}
}

// forbidExtraFields is stricter than the file, which lets clients survive new fields.
func forbidExtraFields(schema *openapi3.Schema) {
	if schema.Type.Is(openapi3.TypeObject) && schema.AdditionalProperties == (openapi3.AdditionalProperties{}) {
		schema.AdditionalProperties.Has = new(false)
	}
	parts := slices.Concat(schema.AnyOf, schema.OneOf, slices.Collect(maps.Values(schema.Properties)))
	for _, part := range append(parts, schema.Items) {
		if part != nil {
			forbidExtraFields(part.Value)
		}
	}
}

func requestSchema(operation *openapi3.Operation) *openapi3.Schema {
	if operation.RequestBody == nil || operation.RequestBody.Value.Content.Get("application/json") == nil {
		return openapi3.NewObjectSchema()
	}
	return operation.RequestBody.Value.Content.Get("application/json").Schema.Value
}
