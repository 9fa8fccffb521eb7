package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"
)

type object = map[string]any

// browserOrigin is the Origin header, which the WebSocket client always sends and the browsers must be told to allow.
const browserOrigin = "http://127.0.0.1"

// browser is a WebDriver BiDi session with one tab.
type browser struct {
	socket  *websocket.Conn
	context string
	lastID  int
}

// reportTab is a browser in one test, which fails if the page writes to the console.
type reportTab struct {
	t *testing.T
	*browser
}

func findProgram(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("PLABATCH_BROWSER_TEST") == "" {
		t.Skip(names[0], "is not on PATH")
	}
	t.Fatal(names[0], "is not on PATH")
	return ""
}

func startChromium(t *testing.T) *browser {
	chromium, driver := findProgram(t, "chromium"), findProgram(t, "chromedriver")
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ^NOTFOUND", "--remote-debugging-pipe",
		"--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return startBrowser(t, object{"goog:chromeOptions": object{"binary": chromium, "args": flags}},
		driver, "--port=0", "--allowed-origins="+browserOrigin)
}

func startFirefox(t *testing.T) *browser {
	firefox, profile := findProgram(t, "firefox-esr", "firefox"), t.TempDir()
	// Firefox resolves no name, so it reaches no host.
	writeFile(t, filepath.Join(profile, "user.js"), `
		user_pref("network.dns.disabled", true);
		user_pref("network.proxy.type", 0);
		user_pref("network.trr.mode", 5);
		user_pref("network.captive-portal-service.enabled", false);
		user_pref("network.connectivity-service.enabled", false);
		user_pref("fission.autostart", false);
		user_pref("dom.ipc.processPrelaunch.enabled", false);`)
	return startBrowser(t, object{}, firefox, "--headless", "--no-remote", "--profile", profile,
		"--remote-debugging-port", "0", "--remote-allow-origins", browserOrigin)
}

// startBrowser runs a program that prints the port on which it speaks WebDriver BiDi.
func startBrowser(t *testing.T, capabilities object, program string, args ...string) *browser {
	t.Helper()
	output, input, err := os.Pipe()
	check(t, err)
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = input, input
	check(t, command.Start())
	input.Close()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		output.Close()
	})
	check(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	var printed string
	var port []string
	for lines := bufio.NewScanner(output); port == nil; {
		if !lines.Scan() {
			t.Fatalf("%s named no port: %s", program, printed)
		}
		printed += lines.Text() + "\n"
		port = regexp.MustCompile(`(?:successfully on port |listening on ws://127.0.0.1:)(\d+)`).FindStringSubmatch(printed)
	}
	socket, err := websocket.Dial("ws://127.0.0.1:"+port[1]+"/session", "", browserOrigin)
	check(t, err)
	tab := reportTab{t, &browser{socket: socket}}
	tab.call("session.new", object{"capabilities": object{"alwaysMatch": capabilities}})
	t.Cleanup(func() {
		_ = socket.SetDeadline(time.Now().Add(10 * time.Second))
		_ = websocket.JSON.Send(socket, object{"id": 0, "method": "browser.close", "params": object{}})
		// The socket closes when the browser has gone, and has stopped writing to its profile.
		for websocket.JSON.Receive(socket, new(any)) == nil {
			continue
		}
		socket.Close()
	})
	tab.context = tab.call("browsingContext.create", object{"type": "tab"}).Context
	tab.call("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{tab.context}})
	return tab.browser
}

// reply holds what the tests read of any command's result.
type reply struct {
	Context          string
	ExceptionDetails struct{ Text string }
	Result           struct {
		Value    json.RawMessage
		SharedID string
	}
}

func (tab reportTab) call(method string, params object) reply {
	tab.t.Helper()
	tab.lastID++
	check(tab.t, tab.socket.SetDeadline(time.Now().Add(time.Minute)))
	check(tab.t, websocket.JSON.Send(tab.socket, object{"id": tab.lastID, "method": method, "params": params}))
	for {
		var got struct {
			ID                     int
			Method, Error, Message string
			Params                 struct{ Text string }
			Result                 reply
		}
		check(tab.t, websocket.JSON.Receive(tab.socket, &got))
		switch {
		case got.Method == "log.entryAdded":
			tab.t.Errorf("console: %s", got.Params.Text)
		case got.Error != "":
			tab.t.Fatalf("%s: %s: %s", method, got.Error, got.Message)
		case got.ID == tab.lastID:
			return got.Result
		}
	}
}

func (tab reportTab) resize(width, height int) {
	tab.t.Helper()
	tab.call("browsingContext.setViewport", object{"context": tab.context, "viewport": object{"width": width, "height": height}})
}

// open writes a report and shows it. It returns the page's address.
func (tab reportTab) open(args ...string) string {
	tab.t.Helper()
	path, _ := reportPage(tab.t, args...)
	tab.navigate("file://" + path)
	return "file://" + path
}

func (tab reportTab) navigate(address string) {
	tab.t.Helper()
	tab.call("browsingContext.navigate", object{"context": tab.context, "url": address, "wait": "complete"})
}

// follow arrives at an address from another page, as a link in a message does.
func (tab reportTab) follow(address string) {
	tab.t.Helper()
	tab.navigate("about:blank")
	tab.navigate(address)
}

func (tab reportTab) reload() {
	tab.t.Helper()
	tab.call("browsingContext.reload", object{"context": tab.context, "wait": "complete"})
}

func (tab reportTab) run(script string) reply {
	tab.t.Helper()
	got := tab.call("script.evaluate", object{"expression": script, "target": object{"context": tab.context}, "awaitPromise": true})
	if got.ExceptionDetails.Text != "" {
		tab.t.Fatalf("%s: %s", script, got.ExceptionDetails.Text)
	}
	return got
}

func (tab reportTab) perform(device string, actions ...object) {
	tab.t.Helper()
	tab.call("input.performActions", object{"context": tab.context, "actions": []object{{"type": device, "id": device, "actions": actions}}})
}

func (tab reportTab) click(selector string) {
	tab.t.Helper()
	target := tab.run(fmt.Sprintf(`(target => (target.scrollIntoView({ block: "nearest" }), target))(document.querySelector(%q))`, selector))
	tab.perform("pointer",
		object{"type": "pointerMove", "x": 0, "y": 0, "origin": object{"type": "element", "element": object{"sharedId": target.Result.SharedID}}},
		object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

// WebDriver's codes for keys that have no character.
const tabKey, enterKey, homeKey = "\uE004", "\uE007", "\uE011"

// press moves the focus to an element, and types there.
func (tab reportTab) press(selector, keys string) {
	tab.t.Helper()
	tab.run(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	var actions []object
	for _, key := range strings.Split(keys, "") {
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	tab.perform("key", actions...)
}

// text returns a JavaScript expression as a string.
func (tab reportTab) text(expression string) (got string) {
	tab.t.Helper()
	check(tab.t, json.Unmarshal(tab.run("String("+expression+")").Result.Value, &got))
	return got
}

// expect waits until a JavaScript expression, as a string, contains want.
func (tab reportTab) expect(expression, want string) {
	tab.t.Helper()
	var got string
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if got = tab.text(expression); strings.Contains(got, want) {
			return
		}
	}
	tab.t.Fatalf("%s is %q, which lacks %q", expression, got, want)
}

func (tab reportTab) expectText(selector, want string) {
	tab.t.Helper()
	tab.expect(fmt.Sprintf("document.querySelector(%q)?.textContent", selector), want)
}

func (tab reportTab) expectNoText(selector, unwanted string) {
	tab.t.Helper()
	if got := tab.text(fmt.Sprintf("document.querySelector(%q).textContent", selector)); strings.Contains(got, unwanted) {
		tab.t.Errorf("%s is %q, which has %q", selector, got, unwanted)
	}
}

// expectInView waits until all of an element is on the screen.
func (tab reportTab) expectInView(selector string) {
	tab.t.Helper()
	tab.expect(fmt.Sprintf(`(({ top, bottom, left, right }) => top >= 0 && bottom <= innerHeight && left >= 0 && right <= innerWidth)(
		document.querySelector(%q).getBoundingClientRect())`, selector), "true")
}

// choose finds a classifier by name and clicks its row.
func (tab reportTab) choose(name string) {
	tab.t.Helper()
	tab.run(fmt.Sprintf("search.value = %q; search.oninput()", name))
	tab.click("#table tbody td.figure")
	tab.expectText("#detail h2", name)
}

// cellsOf is JavaScript for the texts of a table's cells.
func cellsOf(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map(td => td.textContent)", selector+" td")
}

// shadeAt is JavaScript for the class whose colour shades a point of the scatter plot.
func shadeAt(x, y float64) string {
	return fmt.Sprintf(`(({ canvas, scales }) => {
		const pixel = new OffscreenCanvas(1, 1).getContext("2d");
		pixel.drawImage(canvas, -scales.x.getPixelForValue(%g), -scales.y.getPixelForValue(%g));
		const [red, , blue] = pixel.getImageData(0, 0, 1, 1).data;
		return blue > red ? "positive" : "negative";
	})(Chart.getChart(document.querySelector("#scatter canvas")))`, x, y)
}
