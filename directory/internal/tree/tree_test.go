package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const odd = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<!DOCTYPE x:store>
<!-- before -->
<x:store xmlns:x="urn:x" version="7">
  <node class="container" name="">
    <?app hint?>
    <node name="server" class="mine" x:note="a&#10;&lt;&amp;&quot;">
      <node-attribute name="values" value="1" extra="e"/>
      <node class="string" name="a">some <![CDATA[<text>]]> <node name="b"/></node>
      <!-- between -->
      <node-attribute name="values" value="2"><!-- why --></node-attribute>
      <unknown a="1"> <node/> </unknown>
    </node>
  </node>
</x:store>
<!-- after -->
`

func parse(t *testing.T, xml string) *Tree {
	t.Helper()
	tree, err := Parse([]byte(xml))
	if err != nil {
		t.Fatalf("%v in\n%.2000s", err, xml)
	}
	return tree
}

// checkRoundTrips sends a tree through its XML and through its records.
func checkRoundTrips(t *testing.T, tree *Tree) {
	t.Helper()
	xml := string(tree.XML())
	if again := string(parse(t, xml).XML()); again != xml {
		t.Fatalf("%s\nis read back as\n%s", xml, again)
	} else if len(xml) > tree.size+len(` version="1234567890123456"`) {
		t.Fatalf("%d bytes are counted as %d", len(xml), tree.size)
	}
	records := map[uint64]*Record{}
	for _, step := range tree.Records() {
		data, _ := json.Marshal(step.Record)
		records[step.ID] = new(Record)
		_ = json.Unmarshal(data, records[step.ID])
	}
	if built, err := Build(tree.Version, records); err != nil || string(built.XML()) != xml || !built.Equal(tree) {
		t.Fatalf("%s\nis not rebuilt: %v", xml, err)
	}
}

func TestWhatIsNotUnderstoodIsKept(t *testing.T) {
	tree := parse(t, odd)
	if got := string(tree.XML()); got != odd || tree.Version != 7 {
		t.Errorf("got version %d of\n%s", tree.Version, got)
	}
	if got := fmt.Sprint(tree.Find("/server").Attributes()); got != "[{values 1} {values 2}]" {
		t.Errorf("got %s", got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const body = "<d>\n<node class='string' name='server'><node-attribute name='value' value='é\n!'/></node></d>"
	declare := func(encoding string) string { return "<?xml version='1.0' encoding='" + encoding + "'?>\n" }
	wide := "\xff\xfe"
	for _, r := range declare("utf-16") + body {
		wide += string([]byte{byte(r), 0})
	}
	for _, xml := range []string{
		body, wide, wide[2:], "\ufeff" + declare("ISO-8859-1") + body, "\n\n" + declare("utf8") + body,
		strings.ReplaceAll(body, "\n", "\r\n"), strings.ReplaceAll(declare("latin1")+body, "é", "\xe9"), body[4 : len(body)-4],
	} {
		tree := parse(t, xml)
		if got := tree.Find("/server").Values(); got[0] != "é !" {
			t.Errorf("%q gives %q", xml, got)
		}
		checkRoundTrips(t, tree)
	}
}

func nest(levels int) string {
	return "<d>\n" + strings.Repeat("<node name='a'>", levels) + strings.Repeat("</node>", levels) + "</d>"
}

var broken = map[string]string{
	"":                    "line 1: there is no root",
	"<d>\n<node>\n</d>":   "line 3: </d> does not close the <node> of line 2",
	"<d/>\r\n<d/>":        "line 2: <d> is a second root",
	"<d/>\n\nx":           "line 3: text outside",
	"<d>\n\xe9</d>":       "line 2: the text is not in its declared encoding",
	"<d>\n<a b='&'/></d>": "line 2: invalid character entity",
	"\n<d a='1' a='2'/>":  "line 2: <d> has the attribute a twice",
	"\n<d version='x'/>":  "line 2: the root's version",
	"<d><node name='a'/>\n<node name='a'/></d>": "line 2: there are two nodes",
	"<d><node name='a'/>\n<node/></d>":          "line 2: a <node> needs a name",
	"<d>\n<node name='a' class='integer'/></d>": "line 2: node \"a\": the class integer takes one value",
	"<?xml version='1.0' encoding='x'?><d/>":    "line 1: unknown encoding x",
	nest(MaxDepth + 1):                          "line 2: a directory has at most 256 levels",
}

func TestBrokenXMLIsRefusedWithItsLine(t *testing.T) {
	for xml, want := range broken {
		if _, err := Parse([]byte(xml)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%.50q: got %v, want %s", xml, err, want)
		}
	}
	checkRoundTrips(t, parse(t, nest(MaxDepth)))
}

func TestATreeCannotGrowPastWhatCanBeRead(t *testing.T) {
	tree, value := parse(t, "<d/>"), strings.Repeat("x", 1000)
	tree.size = MaxSize - 1000
	if _, err := tree.Plan([]Edit{{Path: "/a", Value: &value}}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestRandomEditsSurviveAndPlansLeaveNoTrace(t *testing.T) {
	random, tree := rand.New(rand.NewPCG(1, 2)), parse(t, odd)
	for range 500 {
		var edits []Edit
		for range 1 + random.IntN(3) {
			value := fmt.Sprint("<\"\r\n", random.IntN(9))
			path := Path("/server/" + strings.Join(strings.Split(fmt.Sprintf("%x", 10+random.IntN(30)), ""), "/"))
			edits = append(edits, []Edit{{Path: path, Delete: true}, {Path: path, Class: "x", Value: &value}, {Path: "/server", Attributes: []wire.Attribute{{Name: "values", Value: value}}}}[random.IntN(3)])
		}
		before, size := string(tree.XML()), tree.size
		steps, _ := tree.Plan(edits)
		if string(tree.XML()) != before || tree.size != size {
			t.Fatalf("planning %+v changed the tree", edits)
		} else if _, err := tree.Apply(steps); err != nil {
			t.Fatal(err)
		}
		checkRoundTrips(t, tree)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(odd))
	for xml := range broken {
		f.Add([]byte(xml[:min(100, len(xml))]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if tree, err := Parse(data); err == nil {
			checkRoundTrips(t, tree)
		} else if !strings.HasPrefix(err.Error(), "line ") {
			t.Fatalf("no line in %v", err)
		}
	})
}
