package config

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const agentJar = "fwdsupervisor-agent.jar"

// Java is how the Java agent is loaded.
type Java struct {
	Agent bool
	// Jar is absolute, if Agent is set.
	Jar string
	// Work has methods as CLASS#METHOD.
	Work []string
}

func (s *Settings) javaOptions() []Option {
	return []Option{
		switchOption("java-agent", "", &s.Java.Agent, "see the requests, jobs and transactions of the app's JVMs from inside"),
		pathOption("java-agent-jar", &s.Java.Jar, "the agent's `FILE` (default: beside the binary, or in ../share/fwdsupervisor)"),
		{Name: "java-work", Shape: List, Usage: "count each call of `CLASS#METHOD` as a job",
			set: func(v string) error {
				const name = `[\pL_$][\pL\pN_$]*`
				if !regexp.MustCompile(`^` + name + `(\.` + name + `)*#` + name + `$`).MatchString(v) {
					return fmt.Errorf("%q is not a class and a method, as in com.acme.Batch#run", v)
				}
				s.Java.Work = append(s.Java.Work, v)
				return nil
			}},
	}
}

func (j *Java) complete() (err error) {
	if !j.Agent {
		if len(j.Work) > 0 {
			return errors.New("--java-work needs --java-agent")
		}
		return nil
	}
	if j.Jar == "" {
		if j.Jar, err = findAgentJar(); err != nil {
			return err
		}
	}
	if j.Jar, err = filepath.Abs(j.Jar); err != nil {
		return err
	}
	if strings.ContainsAny(j.Jar, "=\"\r\n") {
		return fmt.Errorf("--java-agent-jar: a JVM cannot load an agent from %q, whose path has =, a double quote or a line break", j.Jar)
	}
	// A JVM does not start with an agent that it cannot load.
	jar, err := zip.OpenReader(j.Jar)
	if err == nil {
		defer jar.Close()
		_, err = jar.Open("io/github/fwdsupervisor/boot/Premain.class")
	}
	if err != nil {
		return fmt.Errorf("--java-agent-jar: %s is not the agent's jar, which `make java` builds: %w", j.Jar, err)
	}
	return nil
}

func findAgentJar() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot look for %s, so give --java-agent-jar: %w", agentJar, err)
	}
	beside := filepath.Dir(program)
	folders := []string{beside, filepath.Join(beside, "../share/fwdsupervisor")}
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(folder, agentJar)); err == nil {
			return filepath.Join(folder, agentJar), nil
		}
	}
	return "", fmt.Errorf("--java-agent needs %s, which is not in %s: the packages and the image have it, and `make java` builds it; copy it there, or give --java-agent-jar",
		agentJar, strings.Join(folders, " or "))
}
