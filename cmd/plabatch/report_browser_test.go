package main

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

const firstRow = "#table tbody tr"

func TestReportInBrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("it drives a browser")
	}
	t.Run("Chromium", func(t *testing.T) { browseReports(t, startChromium(t)) })
	t.Run("Firefox", func(t *testing.T) { browseReports(t, startFirefox(t)) })
}

func browseReports(t *testing.T, b *browser) {
	for _, part := range []struct {
		name  string
		width int
		run   func(reportTab)
	}{
		{"table", 1400, browseTable},
		{"history", 1400, browseHistory},
		{"history on a phone", 360, browseHistory},
		{"links on a phone", 360, browseLinks},
		{"plots", 1400, browsePlots},
		{"curves on a phone", 360, browseSplines},
		{"classes on a phone", 360, browseClasses},
		{"long names and print", 360, browseLongNames},
		{"every verdict and version", 1400, browseOddFiles},
	} {
		t.Run(part.name, func(t *testing.T) {
			tab := reportTab{t, b}
			tab.resize(part.width, 740)
			part.run(tab)
			tab.expect("document.documentElement.scrollWidth <= innerWidth", "true")
		})
	}
}

func browseTable(tab reportTab) {
	input := reportInput(tab.t, reportRows())
	tab.open(reportModels(tab.t, input, "--exclude", "Z"))
	tab.expectText("#headline", "1 of 33 classifiers needs your attention")
	tab.expectText("#verdicts", "33 models:31 separable2 non-separable")
	tab.expectText(".concern.leak", "Shop=leaky")
	tab.expectText(firstRow, "Shop=leaky")
	tab.expectText("#detail .notice.leak", "100 of the 100 rows where X <= 99")
	tab.expectText("#model", "The feature “X” separates them alone")
	tab.expectText("#overview .notice", "made without the data")
	tab.expectInView("#overview .notice")

	tab.click("#verdicts .non-separable")
	tab.expectText("#range", "1–2 of 2 classifiers")
	tab.press("#search", "SHOP1")
	tab.expectText("#range", "The filter hides 11 classifiers that the search found")
	tab.click("#range a")
	tab.expectText("#range", "1–11 of 11 classifiers")
	tab.press("#search", "x")
	tab.expectText("#range", "No classifier in the table has “SHOP1x”")

	tab.choose("onerror")
	tab.expectText("#weights", markupName)
	tab.expectText("#witness", "at least one of these 4 rows")
	tab.reload()
	tab.expectText("#detail h2", "%zz+&")
	tab.expect("[document.images.length, document.title]", "0,models.parquet · plabatch report")
	tab.expect("document.querySelector('meta[http-equiv]').content", "default-src 'none'")

	tab.click("#labels a")
	tab.expectText("#detail h2", "Label, over all groups")
	tab.expectText("#figures", "On 1,843 training rows")
}

func browseHistory(tab reportTab) {
	tab.open(reportModels(tab.t, reportInput(tab.t, reportRows())))
	tab.click("#verdicts .separable")
	tab.press("#search", "=shop")
	tab.click("th button[value=name]")
	tab.click("th button[value=name]")
	tab.click("#next")
	tableIsKept := func() {
		tab.t.Helper()
		tab.expect("[filter.value, search.value, range.textContent]", "separable,=shop,21–30 of 30 classifiers")
		tab.expectText(firstRow, "Shop=shop9/")
	}
	tableIsKept()

	const fifthRow = firstRow + ":nth-child(5)"
	for range 2 { // the second tap is on the row that is already chosen
		tab.click(fifthRow + " td.figure")
		tab.expect("[document.activeElement.tagName, document.activeElement.textContent]", "H2,Shop=shop5/Label")
		tab.expectInView("#detail h2")
	}
	tab.reload()
	tableIsKept()
	tab.expectText("#detail h2", "Shop=shop5/")
	tab.expectInView("#detail h2")

	tab.run("history.back()")
	tab.expect("location.hash.startsWith('#?')", "true")
	tableIsKept()
	tab.expectInView(fifthRow)
	tab.expect("[document.activeElement.tagName, document.activeElement.textContent]", "A,Shop=shop5/Label")
	tab.run("history.back()")
	tab.expectText("#range", "1–20 of 30")
	tab.run("history.go(2)")
	tab.expectText("#detail h2", "Shop=shop5/")
	tableIsKept()
}

func browseLinks(tab reportTab) {
	page := tab.open(reportModels(tab.t, reportInput(tab.t, reportRows())))
	for _, name := range []string{"Shop=shop28/Label", url.QueryEscape("Shop=shop28/Label=true")} {
		tab.follow(page + "#" + name)
		tab.expectText("#detail h2", "Shop=shop28/Label")
		tab.expectInView("#detail h2")
	}
	tab.click("#to-list")
	tab.expectInView("#table a[aria-current]")
	tab.expect("document.activeElement.textContent", "Shop=shop28/Label")

	tab.run("location.hash = 'Shop=gone%/Label?filter=nonsense&page=99&sort=what'")
	tab.expectText("#detail", "This page has nothing named “Shop=gone%/Label”")
	tab.expectInView("#detail h2")
	tab.expect("document.querySelector('#figures')", "null")
	tab.expectText("#range", "21–33 of 33")
}

func browsePlots(tab reportTab) {
	input := reportInput(tab.t, reportRows())
	tab.open(reportModels(tab.t, input, "--exclude", "Z", "--rule", "classic", "--folds", "3"), input)
	tab.expectText("#table caption", "All figures are on out-of-fold rows")
	tab.choose("shop29")
	tab.expectText("#figures", "On 69 out-of-fold rows")
	tab.expectText("#precision-recall", "on 69 out-of-fold rows")
	tab.expectText("#calibration", "in 3 bins")
	tab.expectText("#model .facts", "Training errors0 of 69")

	tab.expect(shadeAt(3.3, 16.3), "positive")
	tab.expect(shadeAt(16.3, 3.3), "negative")
	tab.press("#step", homeKey)
	tab.expectText("#moment", "The start. Every weight is zero")
	tab.expect(shadeAt(16.3, 3.3), "positive")
	tab.click("#forward")
	tab.expectText("#moment", "Update 1 of")
	tab.run("step.value = step.max - 2")
	tab.click("#play")
	tab.expectText("#moment", "This is the final boundary")
	tab.expect(shadeAt(16.3, 3.3), "negative")
}

func browseSplines(tab reportTab) {
	input, models := filepath.Join(tab.t.TempDir(), "rings.arrows"), filepath.Join(tab.t.TempDir(), "models.parquet")
	writeRings(tab.t, input, 1, 400)
	runArgs(tab.t, 0, "train", input, "--features", "x,y", "--positive", "0", "--basis", "spline", "--out", models)
	tab.open(models, input)
	tab.expectText("#figures", "Average precision")
	tab.expect("document.querySelectorAll('#splines canvas').length", "2")
}

func browseClasses(tab reportTab) {
	input, models := filepath.Join(tab.t.TempDir(), "points.arrows"), filepath.Join(tab.t.TempDir(), "models.parquet")
	writePoints(tab.t, input, points(1, 400, 1, 4))
	runArgs(tab.t, 0, "train", input, "--label", "label", "--id", "id", "--exclude", "shop", "--out", models)
	page := tab.open(models, input)
	tab.expect("list.hidden", "true")
	tab.expect("[...document.querySelectorAll('.matrix tbody td')].reduce((sum, td) => sum + Number(td.textContent), 0)", "400")
	tab.expectText("#suspects", "row1-")
	tab.expectText("#models", "a model for each of 6 pairs of classes. 6 of them conflict")
	tab.click("#models a")
	tab.expectInView("#model h3")
	tab.expectText("#scatter", "3 dimensions are projected")
	tab.expectText("#scatter", "training rows wrong")
	tab.follow(page + "#label=3-vs-0")
	tab.expectText("#model h3", "label=3-vs-0")
	tab.expectInView("#model h3")

	writePoints(tab.t, input, points(1, 2000, 1, 50))
	runArgs(tab.t, 0, "train", input, "--label", "label", "--id", "id", "--exclude", "shop", "--prove", "off", "--epochs", "2", "--force", "--out", models)
	tab.open(models)
	tab.expectText("#confusion", "the 30 most confused of 50 classes")
	tab.click("#every-class")
	tab.expect("document.querySelectorAll('.matrix tbody td').length", "2500")
}

func browseLongNames(tab reportTab) {
	folder, models := tab.t.TempDir(), filepath.Join(tab.t.TempDir(), "models.parquet")
	for seed := range uint64(2) {
		rows := points(seed, 100, 1, 2)
		var more []column
		for j := range uint64(20) {
			more = append(more, columnOf(fmt.Sprint("noise", j), points(10+20*seed+j, 100, 1, 2), func(p point) float64 { return p.z }))
		}
		writePoints(tab.t, filepath.Join(folder, fmt.Sprint(strings.Repeat("long", 50), seed, ".arrows")), rows, more...)
	}
	runArgs(tab.t, 0, "train", folder, "--label", "label", "--id", "id", "--exclude", "shop", "--out", models)
	tab.open(models, folder)
	tab.run("witness.scrollIntoView()")
	tab.expectText("#witness td:nth-child(2)", "row")
	tab.expectInView("#witness td:nth-child(3) span")

	const cutShort = "(box => box.scrollHeight > box.clientHeight + 1)(document.querySelector('#witness .scrolls'))"
	tab.expect(cutShort, "true")
	// WebDriver cannot emulate a printer, so its rules are applied to the screen.
	tab.run("[...document.styleSheets[0].cssRules].find(rule => rule.conditionText === 'print').media.mediaText = 'all'")
	tab.expect(cutShort, "false")
}

func browseOddFiles(tab reportTab) {
	input := reportInput(tab.t, append(reportRows(), reportRow{Shop: "vast", X: 1e200}, reportRow{Shop: "constant"}))
	models := filepath.Join(tab.t.TempDir(), "curved.parquet")
	runArgs(tab.t, exitSomeFailed, "train", input, "--label", "Label", "--by", "Shop", "--exclude", "Z", "--basis", "poly2", "--out", models)
	tab.open(models+".rejected", input)
	tab.expectText(".concern.failed", "Shop=vast")
	tab.expectText("#detail", "overflows")
	tab.choose("constant")
	tab.expectText("#model", "single-class. Every training row has “Label = false”")
	tab.choose("xor")
	tab.expectText("#detail", "predict uses other weights")
	tab.expect("["+shadeAt(0.07, 0.07)+","+shadeAt(0.93, 0.07)+","+shadeAt(0.93, 0.93)+"]", "negative,positive,negative")

	tab.open(reportModels(tab.t, reportInput(tab.t, reportRows()), "--exclude", "Z", "--prove", "off", "--holdout-where", "X>=15"))
	tab.expectText("#run", "held out where X")
	tab.expectText("#table caption", "All figures are on held-out rows")
	tab.choose("xor")
	tab.expectText("#detail", "It has no held-out rows to be evaluated on")
	tab.expectText("#model", "neither answer was proved")

	writePoints(tab.t, input, points(1, 400, 1, 40))
	runArgs(tab.t, 0, "train", input, "--label", "label", "--id", "id", "--prove", "off", "--shard", "0/2", "--out", models)
	tab.open(models, input)
	tab.expectText("#run", "only the models of shard 0/2")
	tab.expectText("#overview", "no figures of quality")
	tab.click("#models a")
	tab.expectText("#scatter", "training rows")

	tab.open("testdata/version-1.parquet", "testdata/version-1-input.parquet")
	tab.expectText("#overview", "no figures of quality")
	tab.expectText("#table thead", "Training rows")
	tab.expectText("#model", "Training errors")
	tab.expectText("#suspects", "Suspect rows")
}
