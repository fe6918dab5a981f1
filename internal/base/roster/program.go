package roster

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// versionSuffix finds the version in shop-1.4.2-SNAPSHOT.jar, and the number in shop2.
	versionSuffix = regexp.MustCompile(`([-_.]v?\d.*|[\d.]+)$`)
	// runOfInstance finds the instance, since the packaged unit calls every app "run".
	runOfInstance = regexp.MustCompile(`/fwdsupervisor/([^/]+)/run$`)
	// computed marks a word whose meaning only a shell knows.
	computed = regexp.MustCompile("[$`(){}<>|&;*?\"']")

	shells = []string{"sh", "bash", "dash", "ash", "ksh", "zsh"}
	// launchers run the program that their first operand names. Each has its
	// options that take the next word.
	launchers = map[string][]string{
		"java": {"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules",
			"--add-opens", "--add-exports", "--add-reads", "--patch-module", "--limit-modules", "--enable-native-access"},
		"python": {"-W", "-X"},
		"node":   {"-r", "--require", "--import"},
		"ruby":   {"-I", "-r", "-C"},
		"perl":   {"-I"},
		"php":    {"-c", "-d", "-S", "-t"},
		"dotnet": nil,
		"env":    {"-u", "-C"},
		"exec":   {"-a"},
		"nohup":  nil,
	}
)

// ProgramDigest tells apps apart by their commands, as far as that can be done
// without taking two servers of one app for two apps: folders, versions and
// arguments play no part. It is empty if the command does not say. It is too
// short to give away a secret that was mistaken for a name.
func ProgramDigest(command []string) string {
	name := programName(command)
	if name == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:2])
}

func programName(command []string) string {
	if len(command) == 0 || computed.MatchString(command[0]) {
		return ""
	}
	name := path.Base(command[0])
	if instance := runOfInstance.FindStringSubmatch(command[0]); instance != nil {
		name = instance[1]
	}
	if extension := path.Ext(name); slices.Contains([]string{".jar", ".war", ".sh", ".py", ".js"}, extension) {
		name = strings.TrimSuffix(name, extension)
	}
	name = versionSuffix.ReplaceAllString(name, "")
	if slices.Contains(shells, name) {
		return programOfShell(command[1:])
	}
	if valued, launches := launchers[name]; launches {
		return programName(skipOptions(command[1:], valued))
	}
	return name
}

// skipOptions also skips variables. It gives nil for code on the command line,
// and for options in a file, which may name the program.
func skipOptions(words, valued []string) []string {
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains(valued, word):
			i++
		case word == "-c" || word == "-e" || strings.HasPrefix(word, "@"):
			return nil
		case !strings.HasPrefix(word, "-") && !strings.Contains(word, "="):
			return words[i:]
		}
	}
	return nil
}

// programOfShell takes a script's file, or else what its text ends by running.
func programOfShell(arguments []string) string {
	for i, word := range arguments {
		if !strings.HasPrefix(word, "-") {
			return programName(arguments[i:])
		}
		if !strings.HasPrefix(word, "--") && strings.Contains(word, "c") && i+1 < len(arguments) {
			script := strings.TrimSpace(arguments[i+1])
			last := script[strings.LastIndexAny(script, ";&\n")+1:]
			if strings.ContainsAny(script, `"'#<>`) && !strings.HasPrefix(strings.TrimSpace(last), "exec ") {
				return "" // the separator may be no separator
			}
			return programName(skipOptions(strings.Fields(last), nil))
		}
	}
	return ""
}
