package directory_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

// The model is a file that is read afresh for each write, so it has neither
// record numbers nor a last rendering to get wrong.
func TestRandomWritesAndRestartsMatchAFile(t *testing.T) {
	t.Parallel()
	url := testredis.New(t, testredis.Options{}).URL()
	nodes := []*node{seeder(t, url).open(), newNode(t, url, "").open(), newNode(t, url, "").open()}
	model := newNode(t, "", sample)
	random := rand.New(rand.NewPCG(1, 2))
	change := func(step int) string {
		path := "/server"
		for range 1 + random.IntN(3) {
			path += "/" + []string{"default", "port", "a"}[random.IntN(3)]
		}
		if random.IntN(3) == 0 {
			return fmt.Sprintf(`{"op":"delete","path":%q}`, path)
		}
		return fmt.Sprintf(`{"op":"set","path":%q,"class":"string","value":%d}`, path, step)
	}
	for step := range 150 {
		n := nodes[random.IntN(len(nodes))]
		if random.IntN(5) == 0 {
			n.close()
			n.open()
		}
		batch := `{"changes":[` + change(step) + "," + change(step) + "]}"
		same(t, n.do("batch", "%s", batch), model.open().do("batch", "%s", batch))
		model.close()
		same(t, nodes[random.IntN(len(nodes))].export(), model.file())
	}
	for _, n := range nodes {
		n.close()
		if !strings.HasPrefix(n.file(), model.file()) {
			t.Errorf("the copy is\n%s\nwant\n%s", n.file(), model.file())
		}
		same(t, n.backups(), "")
	}
}
