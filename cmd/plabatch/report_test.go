package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// markupName would show in the page's title or its elements if it were ever read as HTML.
const markupName = `</script><img src=x onerror="document.title='run'"><!-- %zz+&`

type reportRow struct {
	Shop    string
	X, Y, Z float64
	Label   bool
}

// reportRows has 33 shops: 30 that a slanted line separates, and three that need attention.
func reportRows() []reportRow {
	var rows []reportRow
	add := func(shop string, x, y float64, label bool) {
		rows = append(rows, reportRow{shop, x, y, float64(len(rows) % 7), label})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for shop := range 30 {
		for i := range 40 + shop {
			x, offset := 20*random.Float64(), (1+random.Float64())*float64(i%2*2-1)
			add(fmt.Sprint("shop", shop), x, x+offset, offset > 0)
		}
	}
	for i := range 20 {
		add("leaky", float64(i), float64(i%3), i >= 10)
	}
	for i := range 4 {
		add("xor", float64(i&1), float64(i>>1), i == 1 || i == 2)
		add(markupName, float64(i&1), float64(i>>1), i == 1 || i == 2)
	}
	return rows
}

// reportInput writes the rows as an Arrow stream in which Y's column has markupName.
func reportInput(t *testing.T, rows []reportRow) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shops.arrows")
	writeTable(t, path,
		columnOf("Shop", rows, func(r reportRow) string { return r.Shop }),
		columnOf("X", rows, func(r reportRow) float64 { return r.X }),
		columnOf(markupName, rows, func(r reportRow) float64 { return r.Y }),
		columnOf("Z", rows, func(r reportRow) float64 { return r.Z }),
		columnOf("Label", rows, func(r reportRow) bool { return r.Label }))
	return path
}

// reportModels trains a model for each shop.
func reportModels(t *testing.T, input string, flags ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "models.parquet")
	runArgs(t, 0, append([]string{"train", input, "--label", "Label", "--by", "Shop", "--out", out}, flags...)...)
	return out
}

// reportPage writes a report, and returns its path and content.
func reportPage(t *testing.T, args ...string) (path, page string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "report.html")
	runArgs(t, 0, append([]string{"report", "--out", path}, args...)...)
	return path, readFile(t, path)
}

func TestReportReplacesOnlyAReport(t *testing.T) {
	input := reportInput(t, reportRows())
	models := reportModels(t, input)
	runArgs(t, exitUsage, "report", models)
	for _, precious := range []string{models, input} {
		before := readFile(t, precious)
		if runArgs(t, exitError, "report", models, input, "--out", precious); readFile(t, precious) != before {
			t.Errorf("%s was replaced", precious)
		}
	}

	out, plain := reportPage(t, models)
	if runArgs(t, exitError, "report", models, input+".missing", "--out", out); readFile(t, out) != plain {
		t.Error("a run that failed changed the report")
	}
	if runArgs(t, 0, "report", models, input, "--out", out); !strings.Contains(readFile(t, out), `"plot":`) {
		t.Error("the earlier report was not replaced by one with plots")
	}
}

func TestReportOfChosenModelsSaysSo(t *testing.T) {
	input := reportInput(t, reportRows())
	models := reportModels(t, input)
	out, page := reportPage(t, models, input, "--model", "Shop=xor")
	if strings.Count(page, `"plot":`) != 1 || !strings.Contains(page, "models.parquet, only Shop=xor") {
		t.Error("the page is not of that one model, or does not say so")
	}
	runArgs(t, exitUsage, "report", models, "--model", "Shop=none", "--out", out)
}

func TestReportRepeatsOnAnyWorkers(t *testing.T) {
	input := reportInput(t, reportRows())
	models := reportModels(t, input, "--seed", "1,2", "--holdout", "0.2")
	_, one := reportPage(t, models, input, "--workers", "1")
	if _, four := reportPage(t, models, input, "--workers", "4"); one != four || strings.Contains(one, `"differs":`) {
		t.Error("the pages differ from each other, or from training")
	}
}

func TestReportReplayIsTheTraining(t *testing.T) {
	input := reportInput(t, reportRows())
	_, page := reportPage(t, reportModels(t, input, "--exclude", "Z", "--rule", "classic", "--prove", "off", "--holdout", "0.2"), input)
	_, data, _ := strings.Cut(page, `type="application/json">`)
	var got struct {
		Models []struct {
			Name    string
			Updates int
			Plot    struct {
				Plane  []float64
				Replay []struct{ Plane []float64 }
			}
		}
	}
	if err := json.NewDecoder(strings.NewReader(data)).Decode(&got); err != nil || len(got.Models) != 33 {
		t.Fatalf("%d models: %v", len(got.Models), err)
	}
	for _, m := range got.Models {
		replay := m.Plot.Replay
		if len(replay) != m.Updates+1 || m.Updates > 0 && !slices.Equal(replay[m.Updates].Plane, m.Plot.Plane) {
			t.Errorf("%s: %d updates to %v are replayed as %v", m.Name, m.Updates, m.Plot.Plane, replay)
		}
	}
}

func TestReportWarnsOfOtherData(t *testing.T) {
	rows := reportRows()
	models := reportModels(t, reportInput(t, rows))
	// The first shop has 40 rows, so it goes, and the second loses five.
	_, messages := runArgs(t, 0, "report", models, reportInput(t, rows[45:]), "--out", filepath.Join(t.TempDir(), "report.html"))
	for _, want := range []string{"no usable rows for 1 model", "not what was trained on"} {
		if !strings.Contains(messages, want) {
			t.Errorf("%q is not in %q", want, messages)
		}
	}
}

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

func (tab reportTab) open(args ...string) {
	tab.t.Helper()
	path, _ := reportPage(tab.t, args...)
	tab.do(chromedp.Navigate("file://" + path))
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

// choose finds a model by name and clicks its row.
func (tab reportTab) choose(name string) {
	tab.t.Helper()
	tab.do(chromedp.Evaluate[chromedp.Void]("search.value = ''"), chromedp.SendKeys(chromedp.CSS("#search"), name))
	tab.click("#table tbody td.verdict")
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

func TestReportInBrowser(t *testing.T) {
	tab := newReportTab(t)
	input := reportInput(t, reportRows())
	twoFeatures := reportModels(t, input, "--exclude", "Z")
	const firstRow = "#table tbody tr"

	t.Log("what needs attention")
	tab.open(twoFeatures, input)
	tab.expectText("#headline", "3 of 33 models need your attention")
	tab.expectText("#verdicts", "separable 31non-separable 2likely-non-separable 0single-class 0failed 0")
	tab.expectText("#concerns .leak", "Shop=leaky")
	tab.expectText(firstRow, "Shop=leaky")

	t.Log("sorting, paging and filtering")
	tab.click("th button[value=rows]")
	tab.click("th button[value=rows]")
	tab.expectText(firstRow, "Shop=shop29/")
	tab.click("#next")
	tab.expectText(firstRow, "Shop=shop9/")
	tab.click("#verdicts button[value=non-separable]")
	tab.expectText("#range", "1–2 of 2 models")
	tab.click("#verdicts button[value=non-separable]")
	tab.do(chromedp.SendKeys(chromedp.CSS("#search"), "SHOP1"))
	tab.expectText("#range", "1–11 of 11 models")

	t.Log("names stay text")
	tab.choose("onerror")
	tab.expectText("#weights", markupName)
	tab.expectText("#witness", "at least one of these 4 rows")
	tab.expect("[document.images.length, document.title]", "0,models.parquet · plabatch report")
	tab.expect("document.querySelector('meta[http-equiv]').content", "default-src 'none'")

	t.Log("the boundary and its replay")
	tab.choose("shop29")
	tab.expect(shadeAt(3.3, 16.3), "positive")
	tab.expect(shadeAt(16.3, 3.3), "negative")
	tab.do(chromedp.SetValue(chromedp.CSS("#step"), "0"))
	tab.expectText("#moment", "The start. Every weight is zero")
	tab.expect(shadeAt(16.3, 3.3), "positive")
	tab.click("#forward")
	tab.expectText("#moment", "Update 1 of")
	tab.do(chromedp.Evaluate[chromedp.Void]("step.value = step.max - 2"))
	tab.click("#play")
	tab.expectText("#moment", "This is the final boundary")
	tab.expect(shadeAt(16.3, 3.3), "negative")

	t.Log("a model that failed, and a curved boundary")
	vast := reportInput(t, append(reportRows(), reportRow{Shop: "vast", X: 1e200}))
	curved := filepath.Join(t.TempDir(), "curved.parquet")
	runArgs(t, exitSomeFailed, "train", vast, "--label", "Label", "--by", "Shop", "--exclude", "Z", "--basis", "poly2", "--out", curved)
	tab.open(curved+".rejected", vast)
	tab.expectText("#concerns .failed", "Shop=vast")
	tab.expectText("#detail", "overflows")
	tab.choose("xor")
	tab.expect("["+shadeAt(0.07, 0.07)+","+shadeAt(0.93, 0.07)+","+shadeAt(0.93, 0.93)+"]", "negative,positive,negative")

	t.Log("a projection, on a narrow screen")
	tab.do(chromedp.EmulateViewport(360, 740))
	tab.open(reportModels(t, input), input)
	tab.choose("onerror")
	tab.expectText("#scatter", "3 dimensions are projected")
	tab.expect("document.documentElement.scrollWidth <= innerWidth", "true")

	t.Log("without the data")
	tab.open(twoFeatures)
	tab.choose("xor")
	tab.expectText("#detail", "name the data too")
	tab.expectText("#mistakes", "in 50 epochs")
}
