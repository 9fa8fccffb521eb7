package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// reportTab is a page in Chromium. The test fails if the page writes to the console.
type reportTab struct {
	t   *testing.T
	ctx context.Context
}

func newReportTab(t *testing.T) reportTab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("PLABATCH_BROWSER_TEST") == "" {
		t.Skip("chromium is not on PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	ctx, stopClock := context.WithTimeout(context.Background(), 2*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WindowSize(1400, 1000),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			t.Errorf("console: %s", message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		stopClock()
		listener.Wait()
	})
	return reportTab{t, ctx}
}

func (tab reportTab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	if err := chromedp.Do(tab.ctx, steps...); err != nil {
		tab.t.Fatal(err)
	}
}

// open writes a report and shows it. It returns the page's address.
func (tab reportTab) open(args ...string) string {
	tab.t.Helper()
	path, _ := reportPage(tab.t, args...)
	tab.follow("file://" + path)
	return "file://" + path
}

// follow arrives at an address from another page, as a link in a message does.
func (tab reportTab) follow(address string) {
	tab.t.Helper()
	tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

func (tab reportTab) run(script string) {
	tab.t.Helper()
	tab.do(chromedp.Evaluate[chromedp.Void](script))
}

func (tab reportTab) click(selector string) {
	tab.t.Helper()
	tab.do(chromedp.Click(chromedp.CSS(selector)))
}

// expect waits until a JavaScript expression, as a string, contains want.
func (tab reportTab) expect(expression, want string) {
	tab.t.Helper()
	var got string
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		var err error
		if got, err = chromedp.Run(tab.ctx, chromedp.Evaluate[string]("String("+expression+")")); err != nil {
			tab.t.Fatal(err)
		}
		if strings.Contains(got, want) {
			return
		}
	}
	tab.t.Fatalf("%s is %q, which lacks %q", expression, got, want)
}

func (tab reportTab) expectText(selector, want string) {
	tab.t.Helper()
	tab.expect(fmt.Sprintf("document.querySelector(%q)?.textContent", selector), want)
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

// shadeAt is JavaScript for the class whose colour shades a point of the scatter plot.
func shadeAt(x, y float64) string {
	return fmt.Sprintf(`(({ canvas, scales }) => {
		const pixel = new OffscreenCanvas(1, 1).getContext("2d");
		pixel.drawImage(canvas, -scales.x.getPixelForValue(%g), -scales.y.getPixelForValue(%g));
		const [red, , blue] = pixel.getImageData(0, 0, 1, 1).data;
		return blue > red ? "positive" : "negative";
	})(Chart.getChart(document.querySelector("#scatter canvas")))`, x, y)
}
