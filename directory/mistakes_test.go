package directory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
)

func TestOneValueDoesNotReplaceSeveral(t *testing.T) {
	const one, two = `<node-attribute name="%[1]s" value="a"/>`, `<node-attribute name="%[1]s" value="b"/>`
	for _, items := range []string{fmt.Sprintf(one+two, "value"), fmt.Sprintf(one+two, "values"), fmt.Sprintf(one, "values")} {
		xml := `<directory><node class="strings" name="hosts">` + items + `</node></directory>`
		n := newNode(t, "", xml).open()
		n.want("set", `{"path":"/hosts","value":"c"}`, "invalid: cannot set /hosts", "list of values")
		n.want("batch", `{"changes":[{"op":"set","path":"/hosts","class":"string","value":"c"}]}`, "invalid:")
		same(t, n.file(), xml)
		n.want("set", `{"path":"/hosts","class":"string","attributes":[],"value":"c"}`, `{"version":1}`)
		n.want("get", `{"path":"/hosts"}`, `"attributes":[{"name":"value","value":"c"}]`)
	}
}

func TestAMisspeltClassIsKeptAndLogged(t *testing.T) {
	for class, meant := range map[string]string{
		"intger": "integer", "int": "integer", "Bool": "boolean", "stirng": "string", "contanier": "container",
		"Integer": "", "integers": "", "strings": "", "booleans": "", "bytes": "", "user": "", "double": "", "stringOption": "", "": "",
	} {
		n := newNode(t, "", sample).open()
		contains(t, n.do("set", `{"path":"/a","class":%q,"value":1}`, class), `{"version":4}`)
		_, logged, _ := strings.Cut(n.output(), "nearest=")
		logged, _, _ = strings.Cut(logged, "\n")
		same(t, class+": "+logged, class+": "+meant)
	}
}

const bootstrapFile = `<directory><backend type="xml"/><xml filename="directory.xml"/></directory>`

func TestOtherXMLIsNotImported(t *testing.T) {
	n := newNode(t, "", sample).open()
	for _, xml := range []string{
		bootstrapFile,
		`<node type="server"><net/>` + bootstrapFile + `</node>`,
		`<node name="server">` + bootstrapFile + `</node>`,
		`<project version="4"><component name="a"/></project>`,
		`<wrapper><directory><node name="server"/></directory></wrapper>`,
		`<html>Not found</html>`,
		`<Context path="/app"/>`,
	} {
		contains(t, n.do("import", `{"xml":%q,"force":true}`, xml), "invalid: this is not a directory")
	}
	same(t, n.file()+n.backups(), sample)
	n.want("import", `{"xml":"<directory owner='ops'><!-- emptied --></directory>","force":true}`, `"changed":true`)

	// What is left of a directory whose nodes were deleted can go back in.
	n = newNode(t, "", `<d><meta/><node name="a"/></d>`).open()
	n.want("delete", `{"path":"/a"}`, `{"version":1}`)
	contains(t, n.do("import", `{"xml":%q}`, n.export()), `"changed":false`)
	check(t, n.config.Validate())
}

func TestABootstrapFileIsNotTakenForTheDirectory(t *testing.T) {
	for _, url := range []string{"", "redis://127.0.0.1"} {
		contains(t, fmt.Sprint(newNode(t, url, bootstrapFile).config.Validate()), "is a bootstrap file", "--bootstrap")
	}
}

func TestTheBootstrapsFileIsBesideItOrInTheWorkingFolder(t *testing.T) {
	conf, work := t.TempDir(), t.TempDir()
	t.Chdir(work)
	bootstrap := filepath.Join(conf, "server.xml")
	for _, step := range [][2]string{{bootstrap, conf}, {"directory.xml", work}, {filepath.Join(conf, "directory.xml"), conf}} {
		check(t, os.WriteFile(step[0], []byte(bootstrapFile), 0o600))
		b, err := directory.ReadBootstrap(bootstrap)
		check(t, err)
		same(t, b.File, filepath.Join(step[1], "directory.xml"))
	}
}
