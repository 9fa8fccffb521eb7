package main

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"plabatch/internal/model"
)

const (
	firstRow     = "#table tbody tr"
	shownColumns = "[...table.tHead.rows[0].cells].filter(th => th.offsetWidth > 0).map(th => th.textContent)"
)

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
		{"a rare class", 1280, browseRareClass},
		{"weights on a phone", 360, browseWeights},
		{"back to a list of models", 1280, browseBackToModels},
		{"a long replay", 1280, browseLongReplay},
		{"text, dates and tags", 1280, browseTextDatesAndTags},
		{"stale", 1280, browseStale},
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

	tab.choose("Shop=shop3/")
	tab.run("search.value = 'Shop=xor/Label=true'; search.oninput()")
	tab.expectText("#range", "1–1 of 1 classifier")
	tab.expectText(firstRow, "Shop=xor/Label")

	tab.choose("onerror")
	tab.expectText("#weights", markupName)
	tab.expectText("#witness", "at least one of these 4 rows")
	tab.expectNoText("#witness", "suspect rows")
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
	tab.expect(shownColumns, "Rows")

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
	tab.expectText("#moment", "Now 69 of the 69 rows drawn are wrong")
	tab.expect(shadeAt(16.3, 3.3), "positive")
	tab.click("#forward")
	tab.expectText("#moment", "Update 1 of")
	tab.run("step.value = step.max - 1; step.oninput()")
	tab.expectText("#moment", "Now 0 of the 69 rows")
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
	tab.expectText("#witness", "see the suspect rows")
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
	tab.run("var printing = [...document.styleSheets[0].cssRules].find(rule => rule.conditionText === 'print').media")
	for _, medium := range []string{"all", "print"} {
		tab.run(fmt.Sprintf("printing.mediaText = %q", medium))
		tab.expect(cutShort, fmt.Sprint(medium == "print"))
	}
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
	tab.expect(cellsOf("#classes"), "true,–,–,0,false,100%,100%,1")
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

// openTrained trains on an input in the current folder, and shows the report with its data.
func (tab reportTab) openTrained(input, flags string) {
	tab.t.Helper()
	runLine(tab.t, 0, "train "+input+" --force "+flags)
	tab.open("models.parquet", input)
}

// writeRareClass moves to a new folder and writes in.csv, in which the class that sorts first has a tenth of the rows.
func writeRareClass(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 1000, 1, 2)
	writeFile(t, "in.csv", textTable("shop,total_il_high_credit_limit,y,amount,label", len(rows), func(i int) string {
		class, shift := "good", 0.0
		if i%10 == 0 {
			class, shift = "bad", 1
		}
		return fmt.Sprint(i%3, ",", rows[i].z+shift, ",", rows[i].y, ",3,", class)
	}))
}

func browseRareClass(tab reportTab) {
	writeRareClass(tab.t)
	tab.openTrained("in.csv", "--exclude shop,amount --folds 3")
	tab.expect("/^bad,.*,100,good,.*,900$/.test("+cellsOf("#classes")+")", "true")
	tab.expectText("#figures", "Average precision is for “good”")
	tab.expect("Chart.getChart(document.querySelector('#precision-recall canvas')).data.datasets.map(set => [set.label, set.data.at(-1).y])", "bad,0.1,good,0.9")
	tab.expect("/^bad,.*,bad,100%,1.*,good,100%,9/.test("+cellsOf("#precision-recall")+")", "true")
	tab.expectText("#calibration", "For “bad”")
	tab.expect("document.querySelectorAll('#calibration tbody tr').length", "10")
	tab.expect("Math.round(["+cellsOf("#calibration")+"].flat().filter((_, i) => i % 3 === 1).reduce((sum, found) => sum + parseFloat(found), 0))", "100")
	tab.press("#precision-recall .scrolls", tabKey)
	tab.expect("document.activeElement.matches('#calibration .scrolls')", "true")

	tab.openTrained("in.csv", "--by shop --exclude amount --class-weight balanced --positive bad --null=-999")
	tab.expect(shownColumns, "Classifier,Accuracy,Baseline,Gain,AUC,Rows")
	tab.expect(cellsOf("#labels"), "100,good")
	tab.expectText("#detail", "--class-weight balanced trades accuracy for recall. Its balanced accuracy is")
	tab.expectNoText("#detail", "They are weak")
	tab.expectText("footer", `--positive "bad"`)
	tab.expectText("footer", `--null="-999"`)
}

func browseWeights(tab reportTab) {
	writeRareClass(tab.t)
	tab.openTrained("in.csv", "--exclude shop --weight amount --folds 3 --threshold balanced")
	tab.expectText("#figures", "On 1,000 out-of-fold rows, each counted by its weight")
	tab.expectText("#confusion", "the weight of a true class’s")
	tab.expectText("#classes thead", "Weight")
	tab.expect(cellsOf("#classes"), "300,good")
	tab.expectText("#detail", "--threshold balanced trades accuracy for recall")
	tab.expect("(name => [name.textContent, name.getClientRects().length])(document.querySelector('#weights td bdi'))", "total_il_high_credit_limit,1")
}

func browseBackToModels(tab reportTab) {
	tab.t.Chdir(tab.t.TempDir())
	writePoints(tab.t, "in.arrows", points(1, 400, 1, 8))
	tab.openTrained("in.arrows", "--features x,y,z --prove off")
	const place = "[document.activeElement.textContent, document.querySelector('#models .scrolls').scrollTop, scrollY].map(x => x.toFixed?.() ?? x)"
	for _, row := range []int{20, 10} { // the second is opened from the first
		link := fmt.Sprintf("#models .scrolls tr:nth-child(%d) a", row)
		tab.run(fmt.Sprintf("document.querySelector(%q).focus()", link))
		before := tab.text(place)
		tab.press(link, enterKey)
		tab.expect("document.activeElement.textContent", "Model label=")
		tab.run("history.back()")
		tab.expect(place, before)
		tab.expectInView(link)
		tab.run("history.forward()")
		tab.expectText("#models .scrolls .shown", strings.Split(before, ",")[0])
	}
}

func browseLongReplay(tab reportTab) {
	tab.t.Chdir(tab.t.TempDir())
	tab.openTrained(filepath.Join(packageDir, "../../examples/shops.parquet"), "--label churned --by store --features visits,spend")
	tab.expect("step.max > 1000", "true")
	tab.expectNoText("#moment", "covers the first")
	tab.run("step.value = step.max - 7")
	tab.click("#play")
	tab.expectText("#play", "Replay training")
	tab.expectText("#moment", "This is the final boundary, which gets")
	tab.click("#back")
	tab.expect(`/^Update ([\d,]+) of \1,/.test(moment.textContent)`, "true")
	tab.expectNoText("#scatter", "training rows wrong")
}

func browseTextDatesAndTags(tab reportTab) {
	trainMessages(tab.t, "--text body")
	tab.open("models.parquet", "in.csv")
	tab.expectText("#weights", "body=pin")
	tab.expectText("#weights", "* stands for the rest of a word")
	tab.expectText("#scatter", "dimensions are projected")
	alterModels(tab.t, "models.parquet", "wide.parquet", func(f *model.File) {
		m := f.Classifiers[0].Models[0]
		m.Verdict, m.Errors, m.Message = model.LikelyNonSeparable, 1, model.SolverTooWide
	})
	tab.open("wide.parquet")
	tab.expectText("#model", model.SolverTooWide)
	tab.expectNoText("#model", "--prove full")

	writeFile(tab.t, "days.csv", textTable("day,label", 200, func(i int) string {
		day := time.Date(2024, 1, 1+i, 0, 0, 0, 0, time.UTC)
		return fmt.Sprint(day.Format(time.DateOnly), ",", day.Weekday() == time.Sunday)
	}))
	tab.openTrained("days.csv", "--features day")
	tab.expectText("#weights td", "day weekday=Sunday")

	writeTagged(tab.t, points(1, 150, 1, 2), "rare")
	tab.openTrained("in.parquet", "--label tags")
	tab.expectText("#range", "1–3 of 3 classifiers")
	tab.choose("tags[très, haut]")
	tab.reload()
	tab.expectText("#weights", "pulls towards “tags[très, haut] = true”")
	tab.expectText("#precision-recall", "on 149 training rows")
}

func browseStale(tab reportTab) {
	tab.t.Chdir(tab.t.TempDir())
	rows := points(1, 800, 4, 2)
	writePoints(tab.t, "data", rows)
	runLine(tab.t, 0, partialRun)
	writePoints(tab.t, "data", spoilt(rows, 1, inCents))
	runLine(tab.t, 0, partialRun)
	tab.open("models.parquet", "data")
	tab.expectText(".concern.stale", "shop=1/label")
	tab.expectText("#detail .notice.stale", "Stale for 1 run")
	tab.expect("[...document.querySelectorAll('#detail .stale code')].map(code => code.textContent)", "--partial,--force")
	tab.expectText("#detail", "are of the earlier run’s data")
	tab.expectNoText("#detail", "To keep the page small")
}
