package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

//go:embed page third_party/chart.js
var assets embed.FS

// scripts are joined, in this order, into one module.
var scripts = []string{
	"text", "tables", "address", "overview", "list", "charts", "confusion", "curves", "boundary", "scatter", "replay",
	"training", "model", "classifier", "label", "main",
}

// opening is how page.html, and so every report, begins.
const opening = "<!DOCTYPE html>\n<html lang=\"en\" data-generator=\"plabatch report\">"

// IsReport reports whether r holds a page that Write made.
func IsReport(r store.Reader) bool { return store.StartsWith(r, opening) }

// Write writes the page, with its style, scripts and data inside it.
func (r *Report) Write(to io.Writer, title string) error {
	page, err := template.ParseFS(assets, "page/page.html")
	if err != nil {
		return err
	}
	style := join("page/base.css", "page/layout.css", "page/print.css")
	var script string
	for _, name := range scripts {
		script += join("page/" + name + ".js")
	}
	// A browser's developer tools would ask for the source map.
	library, _, _ := strings.Cut(join("third_party/chart.js/chart.umd.min.js"), "//# sourceMappingURL=")
	return page.Execute(to, struct {
		Title, Policy, Flags, Licences string
		Style                          template.CSS
		Library, Script                template.JS
		Data                           *content
	}{
		Title: title,
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src %s; script-src %s %s",
			hashSource(style), hashSource(library), hashSource(script)),
		Flags:    trainingFlags(r.footer),
		Licences: join("third_party/chart.js/LICENSE.md", "third_party/chart.js/LICENSE.kurkle-color"),
		Style:    template.CSS(style),
		Library:  template.JS(library),
		Script:   template.JS(script),
		Data:     &r.content,
	})
}

// join returns the text of embedded files.
func join(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, err := assets.ReadFile(name)
		if err != nil {
			panic(err)
		}
		text.Write(data)
		text.WriteByte('\n')
	}
	return text.String()
}

// hashSource lets a Content-Security-Policy allow this inline text and no other.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// trainingFlags formats the training settings as flags of train.
func trainingFlags(f *model.Footer) string {
	s := &f.Settings
	flags := fmt.Sprintf("--rule %s --order %s --init %s --seed %s --eta %s --margin %s "+
		"--scale %s --basis %s --multiclass %s --missing %s --prove %s",
		s.Rule, s.Order, s.Init, commaList(s.Seeds), commaList(s.Etas), commaList(s.Margins),
		s.Scale, s.Basis, s.Multiclass, s.Missing, s.Prove)
	if s.Positive != nil {
		flags += fmt.Sprintf(" --positive %q", clip(*s.Positive))
	}
	for _, optional := range []struct {
		given bool
		flag  string
	}{
		{!s.EarlyStop, fmt.Sprint("--epochs ", s.Epochs)}, // giving it turns early stopping off
		{s.Patience > 0, fmt.Sprint("--patience ", s.Patience)},
		{s.Holdout > 0, fmt.Sprint("--holdout ", s.Holdout)},
		{s.Units > 0, fmt.Sprint("--units ", s.Units)},
		{s.Folds > 0, fmt.Sprint("--folds ", s.Folds)},
		{s.Fallback > 0, fmt.Sprint("--fallback ", s.Fallback)},
		{s.ClassWeight == model.Balanced, "--class-weight balanced"},
		{s.Threshold != "", "--threshold " + string(s.Threshold)},
		{f.Columns.Weight != nil, "--weight …"},
		{f.Columns.Null != nil, fmt.Sprintf("--null=%q", clip(strings.Join(f.Columns.Null, ",")))},
		{s.WarmStart, "--warm-start …"},
		{s.MaxMargin, "--max-margin"},
		{s.PerFile, "--per-file"},
		{f.Shard.Count > 0, "--shard " + f.Shard.String()},
	} {
		if optional.given {
			flags += " " + optional.flag
		}
	}
	return flags
}

func commaList[T int64 | float64](values []T) string {
	return clip(strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ","))
}

const (
	maxText     = 400 // characters of a name or message
	shownDigits = 4
)

// number is a float64 that is null in JSON unless it is finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if !finite(float64(n)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', -1, 64), nil
}

func finite(x float64) bool { return !dataset.NotFinite(x) }

// rounded keeps the given number of significant digits, which shortens the JSON.
func rounded(x float64, digits int) number {
	short, err := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	if err != nil { // it rounded up to infinity
		return number(x)
	}
	return number(short)
}

// clip takes the middle out of long text: names differ most at their ends.
func clip(text string) string {
	runes := []rune(text)
	if len(runes) <= maxText {
		return text
	}
	return string(runes[:maxText/2]) + "…" + string(runes[len(runes)-maxText/2:])
}

// clipName is clip for names that appear in the page's URL. A hash keeps them unique.
func clipName(name string) string {
	if clipped := clip(name); clipped != name {
		return fmt.Sprintf("%s (%08x)", clipped, uint32(xxh3.HashString(name)))
	}
	return name
}
