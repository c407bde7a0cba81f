package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func TestInFirefox(t *testing.T) {
	f := startFirefox(t)
	for _, name := range slices.Sorted(maps.Keys(inEveryBrowser)) {
		t.Run(name, func(t *testing.T) {
			f.t = t
			inEveryBrowser[name](tab{t, f})
		})
	}
}

// A firefox drives a window by Marionette: WebDriver's commands as JSON, each after its length and a colon.
type firefox struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

type object = map[string]any

func startFirefox(t *testing.T) *firefox {
	program, home := testenv.Program(t, "firefox-esr"), t.TempDir()
	// Port 0 is any free one, which Firefox writes into its profile.
	const preferences = `user_pref("marionette.port", 0); user_pref("network.dns.disabled", true); user_pref("dom.ipc.processCount", 1);`
	check(t, os.WriteFile(filepath.Join(home, "user.js"), []byte(preferences), 0o666))
	cmd := exec.Command(program, "--headless", "--marionette", "--no-remote", "--offline", "--profile", home)
	// With its output in a pipe, Wait also waits for the processes that it started.
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "HOME="+home, "MOZ_HEADLESS_WIDTH=1200", "MOZ_HEADLESS_HEIGHT=1100"), io.Discard, time.Minute
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	var port []byte
	for deadline := time.Now().Add(3 * time.Minute); len(port) == 0; time.Sleep(50 * time.Millisecond) {
		if port, _ = os.ReadFile(filepath.Join(home, "MarionetteActivePort")); time.Now().After(deadline) {
			testenv.Lacks(t, "needs a firefox-esr that starts")
		}
	}
	conn, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(5*time.Minute)))
	f := &firefox{t, conn, bufio.NewReader(conn)}
	f.receive(new(any)) // its greeting
	f.call("NewSession", object{"timeouts": object{"script": 120_000}})
	f.call("SetWindowRect", object{"width": 1200, "height": 1100})
	return f
}

func (f *firefox) receive(message any) {
	f.t.Helper()
	var length int64
	_, err := fmt.Fscanf(f.in, "%d:", &length)
	check(f.t, err)
	body, err := io.ReadAll(io.LimitReader(f.in, length))
	check(f.t, err)
	check(f.t, json.Unmarshal(body, message))
}

func (f *firefox) call(command string, parameters object) json.RawMessage {
	f.t.Helper()
	request, err := json.Marshal([]any{0, 1, "WebDriver:" + command, parameters})
	check(f.t, err)
	_, err = fmt.Fprintf(f.conn, "%d:%s", len(request), request)
	check(f.t, err)
	var reply [4]json.RawMessage // its type, number, error and result
	if f.receive(&reply); string(reply[2]) != "null" {
		f.t.Fatalf("%s: %s", command, reply[2])
	}
	return reply[3]
}

// show opens a report as a file, as most readers do.
func (f *firefox) show(html []byte) {
	path := filepath.Join(f.t.TempDir(), "report.html")
	check(f.t, os.WriteFile(path, html, 0o666))
	f.visit((&url.URL{Scheme: "file", Path: path}).String())
}

func (f *firefox) visit(url string) {
	f.call("Navigate", object{"url": "about:blank"})
	f.call("Navigate", object{"url": url})
	f.moveTo(1, 1)
}

func (f *firefox) reload() { f.call("Refresh", object{}) }

func (f *firefox) eval(script string, result any) {
	f.t.Helper()
	check(f.t, json.Unmarshal(f.call("ExecuteScript", object{"script": "return (" + script + ")", "args": []any{}}), &struct{ Value any }{result}))
}

func (f *firefox) perform(device string, actions ...object) {
	f.t.Helper()
	f.call("PerformActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}})
}

var buttonDown, buttonUp = object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0}

func pointerAt(x, y float64) object { return object{"type": "pointerMove", "x": int(x), "y": int(y)} }

func (f *firefox) moveTo(x, y float64) { f.perform("pointer", pointerAt(x, y)) }

func (f *firefox) click(x, y float64, times int) {
	f.perform("pointer", append([]object{pointerAt(x, y)}, slices.Repeat([]object{buttonDown, buttonUp}, times)...)...)
	f.call("ReleaseActions", object{}) // so that the next click is no double click
}

func (f *firefox) drag(fromX, toX, y float64) {
	f.perform("pointer", pointerAt(fromX, y), buttonDown, pointerAt(toX, y), buttonUp)
}

func (f *firefox) press(shift bool, keys ...string) {
	named := map[string]string{
		"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "Home": "\ue011", "End": "\ue010",
		"ArrowLeft": "\ue012", "ArrowRight": "\ue014", "ArrowDown": "\ue015",
	}
	var actions []object
	if shift {
		actions = append(actions, object{"type": "keyDown", "value": "\ue008"})
	}
	for _, key := range keys {
		if code, ok := named[key]; ok {
			key = code
		}
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	f.perform("key", actions...)
	f.call("ReleaseActions", object{})
}

// noise is not heard here: Marionette passes on neither the console nor the network.
func (*firefox) noise() []string { return nil }
