package roster

import (
	"strings"
	"testing"
)

func TestProgramIsTheSameForOneAppAndDiffersBetweenApps(t *testing.T) {
	for want, commands := range map[string][]string{
		"shop": {
			"/srv/releases/41/shop|--port|8081",
			"./shop-1.4.2|--port|8082|--password|s3cret",
			"java|-Xmx1g|-Dpassword=s3cret|-jar|/srv/shop-1.4.2-SNAPSHOT.jar|8081",
			"/usr/lib/jvm/17/bin/java|--add-opens|java.base/java.io=ALL-UNNAMED|-jar|shop.jar",
			"env|TOKEN=s3cret|python3.11|-u|shop.py",
			"python|-m|shop",
			"bash|-e|/srv/shop.sh",
			"sh|-ec|cd /srv/42 && PORT=1 ./shop",
			`sh|-c|export A="b"; exec java -jar shop.jar "$PORT"`,
			"/etc/fwdsupervisor/shop2/run",
		},
		"billing":          {"java|-jar|billing.jar", "/etc/fwdsupervisor/billing/run"},
		"com.example.Shop": {"java|-cp|/srv/41/lib/*|com.example.Shop|8081"},
		"": {
			"java|@options|8081", "java|-version", "python3|-c|print(1)", "sh|-c", "sh",
			`sh|-c|exec "$0" serve|shop`, `sh|-c|shop --password "a;s3cret b"`, "sh|-c|shop >log 2>&1",
		},
	} {
		for _, command := range commands {
			words := strings.Split(command, "|")
			if got := programName(words); got != want {
				t.Errorf("%s: program = %q, want %q", command, got, want)
			}
			if got := ProgramDigest(words); (got == "") != (want == "") || got != ProgramDigest([]string{want}) {
				t.Errorf("%s: digest = %q", command, got)
			}
		}
	}
}
