package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The reasons for which a shell exits 127 and 126. LookPath, Start and Run wrap them.
var (
	ErrNotFound      = errors.New("command not found")
	ErrNotExecutable = errors.New("not executable")
)

// Command is a program to run. No shell reads it.
type Command struct {
	Args []string // Args[0] is found with LookPath
	Env  []string // the complete environment; of two values for a name, the later holds
	Dir  string   // where it runs, and where a relative path in Args[0] begins; empty for our folder
	User *User    // if set, who runs it; also sets USER, LOGNAME and, unless it may write there, HOME
}

// LookPath finds a program as a shell would, in this process's PATH.
func LookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	switch {
	case err == nil, errors.Is(err, exec.ErrDot): // "." is in PATH only if the user put it there
		return path, nil
	case errors.Is(err, exec.ErrNotFound):
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			path := filepath.Join(dir, name)
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return "", fmt.Errorf("cannot run %q: %w", path, ErrNotExecutable)
			}
		}
		return "", fmt.Errorf("cannot run %q: %w in PATH", name, ErrNotFound)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return "", fmt.Errorf("cannot run %q: %w", name, ErrNotFound)
	}
	return "", fmt.Errorf("cannot run %q: %w: %w", name, ErrNotExecutable, errors.Unwrap(err))
}

// program is a Command made ready for execve.
type program struct {
	Path, Dir    string
	Later        []string // further matches in PATH, for an account that may not run the first
	Args, Env    []string
	Credential   *syscall.Credential
	Capabilities []uintptr // ambient
}

func (c Command) resolve() (program, error) {
	if len(c.Args) == 0 {
		return program{}, errors.New("cannot run an empty command")
	}
	name := c.Args[0]
	if c.Dir != "" && strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(c.Dir, name)
	}
	path, err := LookPath(name)
	if err != nil {
		return program{}, err
	}
	p := program{Path: path, Dir: c.Dir, Args: c.Args, Env: setEnv(c.Env), Credential: c.User.credential()}
	if u := c.User; u != nil {
		p.Env = setEnv(p.Env, "HOME="+u.home(getEnv(p.Env, "HOME")), "USER="+u.Name, "LOGNAME="+u.Name)
	}
	if p.Credential != nil {
		p.Later, p.Capabilities = otherMatches(c.Args[0], path), keptCapabilities()
	}
	return p, nil
}

func otherMatches(name, first string) (paths []string) {
	if strings.Contains(name, "/") {
		return nil
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(cmp.Or(dir, ".") + "/" + name); err == nil && path != first {
			paths = append(paths, path)
		}
	}
	return paths
}

// try calls execute with each match until one is not forbidden, as execvp does.
func (p program) try(execute func(path string) error) error {
	err := execute(p.Path)
	for _, path := range p.Later {
		if errors.Is(err, syscall.EACCES) {
			err = execute(path)
		}
	}
	return err
}

// explain turns the error of a failed fork or exec into one that names the likely cause.
func (p program) explain(err error) error {
	switch _, gone := os.Stat(cmp.Or(p.Dir, "/")); {
	case gone != nil:
		return fmt.Errorf("cannot run %q: %w", p.Path, gone)
	case errors.Is(err, syscall.ENOENT): // LookPath has just seen the file itself
		return fmt.Errorf("cannot run %q: %w: its interpreter or loader is missing (check the #! line, and for CRLF line endings)", p.Path, ErrNotFound)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("cannot run %q: %w: it has no #! line, or was built for another machine", p.Path, ErrNotExecutable)
	case errors.Is(err, syscall.EACCES) && p.Credential != nil:
		return fmt.Errorf("cannot run %q as user %d:%d: %w: %w", p.Path, p.Credential.Uid, p.Credential.Gid, ErrNotExecutable, err)
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.ETXTBSY):
		return fmt.Errorf("cannot run %q: %w: %w", p.Path, ErrNotExecutable, err)
	case p.Credential != nil:
		return fmt.Errorf("cannot run %q as user %d:%d: %w", p.Path, p.Credential.Uid, p.Credential.Gid, err)
	}
	return fmt.Errorf("cannot run %q: %w", p.Path, err)
}

func getEnv(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// setEnv returns env plus entries, with only the last value of each name:
// programs disagree on which of two counts.
func setEnv(env []string, entries ...string) []string {
	var result []string
	seen := map[string]bool{}
	for _, entry := range slices.Backward(slices.Concat(env, entries)) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			result = append(result, entry)
		}
	}
	slices.Reverse(result)
	return result
}
