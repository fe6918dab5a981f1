package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// serverScript writes a server.sh, in whose body %s stands for the JVM's command line.
func serverScript(t *testing.T, body string) []string {
	t.Helper()
	jvm := "'" + strings.Join(javaApp(t, "Server"), "' '") + "'"
	return []string{writeFile(t, tempDir(t), "server.sh", "#!/bin/sh\n"+fmt.Sprintf(body, jvm)+"\n")}
}

func TestJVMFinishesItsShutdownHook(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		script string
		flags  []string
	}{
		"behind a script without exec": {script: "%s\necho the JVM has ended"},
		"daemonised":                   {script: "setsid %s </dev/null >/dev/null 2>&1 &", flags: []string{"--forking"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, spec{app: serverScript(t, c.script), flags: c.flags})
			s.waitNoted("jvm started")
			s.waitLog("give --java-agent")
			equal(t, "state", s.status().State, "running")
			s.signal(syscall.SIGTERM)
			s.waitNoted("shutdown-hook began")
			s.waitHook("app")
			s.release("shutdown-hook")

			s.wantExit(0)
			s.wantJournal("jvm started", "shutdown-hook began", "shutdown-hook ended")
		})
	}
}

func TestJVMDiesWithAKilledSupervisor(t *testing.T) {
	long(t)
	s := start(t, spec{program: binary, app: serverScript(t, "%s\necho the JVM has ended")})
	jvm := s.pidOf("jvm")
	s.signal(syscall.SIGKILL)
	eventually(t, "the JVM to die", func() bool { return !alive(jvm) })
}
