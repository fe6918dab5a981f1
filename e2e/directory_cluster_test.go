package e2e

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

// bootstrapFile writes FWD's two files into a new folder, and returns their paths.
func bootstrapFile(t *testing.T, redis *testredis.Server, forceLoad bool, directory string) (bootstrap, file string) {
	dir := tempDir(t)
	return writeFile(t, dir, "server.xml", fmt.Sprintf(`<node type="server"><directory>
  <backend type="redis"/> <xml filename="directory.xml"/>
  <redis host="127.0.0.1"/> <redis port="%d"/> <redis password="%s"/> <redis forceLoad="%t"/>
</directory></node>`, redis.Port(), redisPassword, forceLoad)), writeFile(t, dir, "directory.xml", directory)
}

func TestDirectoryAloneFormsACluster(t *testing.T) {
	c := newCluster(t)
	redis := testredis.New(t, testredis.Options{Password: redisPassword})
	binds := []string{freeAddr(t), freeAddr(t), freeAddr(t)}
	var members []*member
	for i, bind := range binds {
		// Only the last to start has the settings, so the others must get them from Redis.
		seeds, directory := i == 2, directoryXML()
		if seeds {
			directory = directoryXML(clusterMode(binds[:2]...))
		}
		bootstrap, _ := bootstrapFile(t, redis, seeds, directory)
		s := prepare(t, spec{flags: []string{"--bootstrap", bootstrap, "--bind", bind, "--peer-bind", freeAddr(t)}})
		s.launch()
		members = append(members, &member{supervisor: s, name: bind})
	}
	for _, m := range members {
		m.waitState("running")
		for _, other := range members {
			m.waitSees(other, "alive")
		}
	}
	members[0].hold("k")
	wantRefusal(t, members[2].post("lock/acquire", object{"session": members[2].openSession(), "key": "k", "wait": 0}), http.StatusConflict, "locked")
	c.stop(members...)
	for _, m := range members {
		wantNoRedisPassword(t, m.stderr())
	}
}

// A directoryWriter sets pairs of new nodes through one socket, and notes those that are acknowledged.
type directoryWriter struct {
	acknowledged []string
	count        atomic.Int64
}

func (w *directoryWriter) run(ctx context.Context, a api, prefix string) {
	for i := 0; ctx.Err() == nil; i++ {
		name := fmt.Sprint(prefix, "-", i)
		changes := []object{{"op": "set", "path": "/left/" + name, "value": name}, {"op": "set", "path": "/right/" + name, "value": name}}
		if a.post("directory/batch", object{"changes": changes}).code == http.StatusOK {
			w.acknowledged = append(w.acknowledged, name)
			w.count.Add(1)
		} else {
			time.Sleep(20 * time.Millisecond) // only to spare the processor during an outage
		}
	}
}

// namesIn reads a file with a parser other than the product's, and lists the nodes below each top one.
func namesIn(t *testing.T, text string) map[string][]string {
	type node struct {
		Name  string `xml:"name,attr"`
		Nodes []node `xml:"node"`
	}
	var root node
	must(t, xml.Unmarshal([]byte(text), &root))
	names := map[string][]string{}
	for _, top := range root.Nodes {
		for _, child := range top.Nodes {
			names[top.Name] = append(names[top.Name], child.Name)
		}
	}
	return names
}

func TestDirectoryLosesNoAcknowledgedChange(t *testing.T) {
	long(t)
	redis := testredis.New(t, testredis.Options{Password: redisPassword, AppendOnly: true})
	ctx, stopWriting := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stopWriting()
	var (
		nodes             [3]*supervisor
		bootstraps, files [3]string
		writers           [6]directoryWriter
	)
	programs := [3]string{binary, raceBinary, binary}
	for i := range nodes {
		bootstraps[i], files[i] = bootstrapFile(t, redis, i == 0, directoryXML())
		nodes[i] = start(t, spec{program: programs[i], flags: []string{"--bootstrap", bootstraps[i]}})
	}
	for i := range writers {
		api := nodes[i%3].api
		running.Go(func() { writers[i].run(ctx, api, fmt.Sprint("w", i)) })
	}
	progress := func(which ...int) {
		t.Helper()
		for _, i := range which {
			goal := writers[i].count.Load() + 5
			eventually(t, fmt.Sprint("writer ", i), func() bool { return writers[i].count.Load() >= goal })
		}
	}
	progress(0, 1, 2)
	must(t, redis.Kill())
	must(t, redis.Restart())
	progress(0, 1, 2)
	for _, i := range []int{0, 2} {
		old := nodes[i]
		old.signal(syscall.SIGKILL)
		old.wait()
		namesIn(t, readFile(t, files[i]))
		progress(1)
		nodes[i] = prepare(t, spec{program: programs[i], flags: []string{"--bootstrap", bootstraps[i], "--socket", old.socket}})
		nodes[i].launch()
		progress(0, 1, 2)
	}
	stopWriting()
	running.Wait()

	// A write whose outcome was unknown cannot come after this one.
	nodes[1].call("directory/set", object{"path": "/server/last", "value": 1})
	eventually(t, "equal files", func() bool {
		text := readFile(t, files[0])
		return text == readFile(t, files[1]) && text == readFile(t, files[2]) && slices.Contains(namesIn(t, text)["server"], "last")
	})
	names := namesIn(t, readFile(t, files[0]))
	equal(t, "the two halves of the batches", names["left"], names["right"])
	for i := range writers {
		for _, name := range writers[i].acknowledged {
			if !slices.Contains(names["left"], name) {
				t.Errorf("%s was acknowledged and is lost", name)
			}
		}
	}
	newcomer := start(t, spec{program: binary, flags: []string{"--redis", redis.URL()}})
	equal(t, "what Redis holds", namesIn(t, newcomer.read("directory/xml").body), names)
}
