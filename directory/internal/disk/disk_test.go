package disk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "directory.xml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func rewrite(t *testing.T, path, target string) {
	t.Helper()
	f := File{Path: path}
	_, err := f.Read()
	check(t, err, f.Write([]byte("a longer text")), f.Write([]byte("new")))
	if data, _ := os.ReadFile(target); string(data) != "new" {
		t.Errorf("got %q", data)
	}
	check(t, os.WriteFile(target, []byte("by hand"), 0o600))
	if err := f.Write(nil); !errors.Is(err, ErrEdited) {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}

func TestWriteKeepsModeOwnerAndLink(t *testing.T) {
	path, link := create(t, "old"), filepath.Join(t.TempDir(), "link")
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		check(t, os.Chown(path, owner, owner))
	}
	check(t, os.Chmod(path, 0o660), os.Symlink(path, link))
	rewrite(t, link, path)
	saved, err := Keep(path, 1, []byte("old"))
	check(t, err)
	for _, name := range []string{path, saved} {
		info, err := os.Stat(name)
		check(t, err)
		if uid := info.Sys().(*syscall.Stat_t).Uid; info.Mode() != 0o660 || int(uid) != owner {
			t.Errorf("%s has mode %v and owner %d", name, info.Mode(), uid)
		}
	}
}

func TestABindMountedFileIsWrittenInPlace(t *testing.T) {
	source, mounted := create(t, "old"), create(t, "")
	runtime.LockOSThread() // for good, so that the namespace ends with this thread
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		t.Skip("needs a mount namespace:", err)
	}
	check(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	check(t, syscall.Mount(source, mounted, "", syscall.MS_BIND, ""))
	defer func() { check(t, syscall.Unmount(mounted, 0)) }()
	rewrite(t, mounted, source)
}

func TestAStampNamesItsWriteUntilAnEdit(t *testing.T) {
	const xml = "<d version=\"1\"/>\n"
	stamped := string(Stamp([]byte(xml), "W1"))
	for text, want := range map[string]string{stamped: "W1", xml: "", " " + stamped: "", strings.ReplaceAll(stamped, "\n", "\r\n"): ""} {
		tree, write, err := Parse([]byte(text))
		if check(t, err); write != want || string(tree.XML()) != xml {
			t.Errorf("%q gives %q and %q", text, write, tree.XML())
		}
	}
}
