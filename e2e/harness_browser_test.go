package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

// A browser is one tab of a headless Chromium, driven over its debugging pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	buffered *bufio.Reader
	session  string
	lastID   int
}

func openBrowser(t *testing.T, url string) *browser {
	t.Helper()
	chromium, home := needCommand(t, "chromium"), tempDir(t)
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	p := newProcess(t, []string{"HOME=" + home}, chromium, "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--remote-debugging-pipe", "--user-data-dir="+home, "--window-size=1060,1000", "--hide-scrollbars",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	p.cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	p.launch()
	_, _ = theirCommands.Close(), theirReplies.Close()
	t.Cleanup(func() {
		_, _ = commands.Close(), replies.Close() // which makes it exit, with its helpers
		p.wait()
	})
	b := &browser{t: t, commands: commands, replies: replies, buffered: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", object{"url": url})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	return b
}

func (b *browser) call(method string, params object) object {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	_, err := b.commands.Write(append(ok(json.Marshal(command))(b.t), 0))
	must(b.t, err)
	must(b.t, b.replies.SetReadDeadline(time.Now().Add(waitLimit)))
	for {
		message := decode[struct {
			ID     int
			Result object
		}](b.t, strings.TrimSuffix(ok(b.buffered.ReadString(0))(b.t), "\x00"))
		if message.ID == b.lastID {
			return message.Result
		}
	}
}

// eval returns the value of a JavaScript expression, or nil if it has none yet.
func (b *browser) eval(expression string) any {
	b.t.Helper()
	result, _ := b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true})["result"].(object)
	return result["value"]
}

// waitText waits until the element with that id shows all parts.
func (b *browser) waitText(id string, parts ...string) {
	b.t.Helper()
	eventually(b.t, strings.Join(parts, " and ")+" in #"+id, func() bool {
		text, _ := b.eval(`document.getElementById("` + id + `")?.innerText`).(string)
		text = strings.Join(strings.Fields(text), " ")
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return false
			}
		}
		return true
	})
}
