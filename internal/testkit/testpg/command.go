package testpg

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// ErrNotInstalled is Start's error on a machine without the server.
var ErrNotInstalled = errors.New("needs Debian's postgresql package")

const hostRules = "host all,replication postgres samenet trust\nhost all all samenet scram-sha-256\n"

func binDir() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(found) == 0 {
		return "", ErrNotInstalled
	}
	return filepath.Dir(found[len(found)-1]), nil
}

// create makes the cluster. Roles other than User must give their password.
func (s *Server) create() error {
	initdb := s.command("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username="+User)
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte(hostRules), 0o600)
}

// leaveRoot picks another account, as PostgreSQL refuses to run as root.
func (s *Server) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PGDATA=" + filepath.Join(s.dir, "data"), "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	return cmd
}

func (s *Server) arguments() (args []string) {
	settings := map[string]string{
		"port":                      strconv.Itoa(s.port),
		"listen_addresses":          strings.Join(append([]string{"127.0.0.1"}, s.options.Listen...), ","),
		"unix_socket_directories":   "",
		"max_prepared_transactions": "100",
		"shared_buffers":            "32MB",
		"fsync":                     "off",
	}
	maps.Copy(settings, s.options.Settings)
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	return args
}

func (s *Server) spawn() error {
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command("postgres", s.arguments()...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr.Pdeathsig = syscall.SIGQUIT

	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// The death signal is sent when the parent thread ends, so keep this one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	err = <-started
	s.process, s.exited = cmd.Process, exited
	return err
}
