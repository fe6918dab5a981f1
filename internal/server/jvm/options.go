package jvm

import (
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

const toolOptions = "JAVA_TOOL_OPTIONS"

// Env is the variable that has each JVM load the agent, and has it connect to socket.
func Env(s *config.Settings, socket string, gated bool) string {
	// Escaped, since start scripts pass options through a shell.
	arguments := []string{"socket=" + escape(socket)}
	if gated {
		arguments = append(arguments, "gated=true")
	}
	for _, method := range s.Java.Work {
		arguments = append(arguments, "work="+escape(method))
	}
	for _, prefix := range s.PassPaths() {
		arguments = append(arguments, "pass="+escape(strings.TrimSuffix(path.Clean(prefix), "/")))
	}
	option := "-javaagent:" + s.Java.Jar + "=" + strings.Join(arguments, ",")
	if strings.ContainsAny(option, " \t'") {
		option = `"` + option + `"`
	}
	return toolOptions + "=" + strings.TrimSpace(os.Getenv(toolOptions)+" "+option)
}

func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "%2F", "/") }
