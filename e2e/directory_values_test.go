package e2e

import "testing"

func TestDirectoryCommandsSpareListsAndWarnOfTypos(t *testing.T) {
	t.Parallel()
	file := directoryFile(t, `<node class="strings" name="hosts"><node-attribute name="values" value="a"/>`+
		`<node-attribute name="values" value="b"/><node-attribute name="note" value="kept"/></node>`)
	s := start(t, spec{program: binary, flags: []string{"--directory", file}})
	s.directoryFails("--lines", "set", "/server/hosts", "c")
	equal(t, "the list", s.directory("get", "/server/hosts"), "a\nb\n")
	s.directoryFails("at version 0, not 7", "set", "/server/hosts", "c", "--lines", "--version", "7")
	s.directoryFails("no values", "set", "/server", "c", "--lines")
	s.directory("set", "/server/hosts", "c\r\nd\ne\n", "--lines")
	equal(t, "the new list", s.directory("get", "/server/hosts"), "c\nd\ne\n")
	contains(t, "the file", readFile(t, file), `value="kept"`)

	set := func(class string) string {
		return s.cli("directory", "set", "/"+class, "1", "--class", class).wantExit(0).stderr()
	}
	contains(t, "the warning", set("intger"), `"intger"`, "did you mean integer?")
	equal(t, "the warning of a class of one's own", set("quota"), "")

	before := readFile(t, file)
	s.directoryFails("not a directory", "import", "--force", writeFile(t, s.home, "server.xml", `<directory><xml filename="d.xml"/></directory>`))
	equal(t, "the file", readFile(t, file), before)
}
