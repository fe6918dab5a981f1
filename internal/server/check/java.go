package check

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const longestScript = 64 << 10

// AgentAdvice has a warning if the agent would help. It reads the app's file,
// which on a dead mount can hang.
func AgentAdvice(s *config.Settings, command []string) []string {
	if !needsAgent(s, command) {
		return nil
	}
	return []string{"the app seems to be a JVM, and nothing sees its transactions unless it calls the API: give --java-agent"}
}

// needsAgent tells whether command runs a JVM whose transactions no probe sees.
func needsAgent(s *config.Settings, command []string) bool {
	probed := slices.ContainsFunc(s.Hooks, func(h config.Hook) bool { return h.Wait != nil && (h.Wait.InDoubt || h.Wait.Unmatched != nil) })
	if s.Java.Agent || probed || len(command) == 0 {
		return false
	}
	if slices.ContainsFunc(command, func(word string) bool { return filepath.Base(word) == "java" }) {
		return true
	}
	path, err := supervise.LookPath(command[0])
	if err != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, longestScript)) // what was read will do for advice
	return bytes.HasPrefix(text, []byte("#!")) && regexp.MustCompile(`\bjava\b|JAVA_HOME|JAVA_OPTS`).Match(text)
}
