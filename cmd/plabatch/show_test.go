package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

func TestShowTableAndModel(t *testing.T) {
	trainCorners(t, "--label label,xor")
	for line, patterns := range map[string][]string{
		"": {
			`(?m)^shop=1/label +3 separable +4 +- +- +100.0% +50.0%$`, `(?m)^shop=1/xor=true +non-separable +4 +2 +\d+ +50.0% +50.0%$`,
			`(?s)shop=2/.*shop=10/`, `\n12 models: 9 separable, 3 non-separable\n`, `75.0% on training rows, against a baseline of 50.0%`,
		},
		"shop=1/label":                   {`^shop=1/label: one classifier, with a model for each pair`, `100.0% on 4 training rows`, `\nshop=1/label=2-vs-1 +separable +3 +0 `},
		"--verdict non-separable,failed": {`^MODEL.*\n(shop=\S+ +non-separable.*\n){3}\n3 of 12 models: 3 non-separable\n`},
		"shop=10 --verdict single-class": {`^0 of 12 models\n$`},
		"shop=2/xor=true": {
			`^shop=2/xor=true: non-separable\n`, `No plane separates these 4 rows`, `FILE +ROW +ID \(id\)\n`,
			`shops.arrows +1 +row\\x1b1\n`, `shops.arrows +10 +row\\x1b10\n`, `FEATURE +WEIGHT +IF MISSING\n  x +\S+ +0\.5\n  y +\S+ +0\.5\n  \(bias\) +\S+\n\nWitness\n`,
		},
	} {
		stdout, _ := runLine(t, 0, "show models.parquet "+line)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(stdout) || strings.Contains(stdout, "\x1b") {
				t.Errorf("show %s: want %s in\n%s", line, pattern, stdout)
			}
		}
	}
	fails(t, exitUsage, finding.InvalidOptions, "show models.parquet shop=2/xor=ture", "shop=2/xor=true")
	fails(t, exitUsage, finding.InvalidOptions, "show models.parquet --verdict good", "likely-non-separable")
}

func TestShowLeadsWithColumnsByEffectWhateverTheirUnits(t *testing.T) {
	t.Chdir(t.TempDir())
	random, rows := rand.New(rand.NewPCG(1, 1)), points(1, 3000, 3, 2)
	for i, p := range rows {
		rows[i].y *= 1e6
		rows[i].label = coin(random, -14*(p.y-0.5)+4*float64(p.shop%2)+p.z)
	}
	writePoints(t, "data", rows, columnOf("size", rows, func(p point) int64 { return int64(p.y * 3e-6) }))
	const binary = `Columns by effect.*\n\n +COLUMN +EFFECT +FOR 1\n  y +0\.[89]\d +low values\n  shop +0\.[34]\d +shop=1\n  z +0\.[12]\d +high values\n  x +0\.[01]`
	for _, c := range [][3]string{
		{"", "", binary}, {"", "label=1", binary + `(?s).*Weights.*Witness`}, {"--basis spline", "label=1", binary},
		{"--label size", "size", `^size: .*\n\nColumns by effect.*\n\n +COLUMN +EFFECT\n  y +(0\.9|1\.0)`},
	} {
		runLine(t, 0, "train data --features x,y,z --categorical shop --force "+c[0])
		if stdout, _ := runLine(t, 0, "show models.parquet "+c[1]); !regexp.MustCompile(c[2]).MatchString(stdout) {
			t.Errorf("train %s, show %s: want %s in\n%s", c[0], c[1], c[2], stdout)
		}
	}
}

func TestShowJSON(t *testing.T) {
	trainCorners(t, "--label xor")
	type row struct {
		Verdict string
		Weights []float64
		Witness []struct{ Row int }
	}
	for line, want := range map[string]int{"": 3, "shop=2": 1, "--verdict failed": 0} {
		var rows []row
		stdout, _ := runLine(t, 0, "show models.parquet --json "+line)
		if err := json.Unmarshal([]byte(stdout), &rows); err != nil || rows == nil || len(rows) != want {
			t.Errorf("%s: %v: %s", line, err, stdout)
		}
	}
	var one row
	stdout, _ := runLine(t, 0, "show models.parquet shop=2/xor=true --json")
	if err := json.Unmarshal([]byte(stdout), &one); err != nil || one.Verdict != "non-separable" || len(one.Weights) != 2 || len(one.Witness) != 4 {
		t.Errorf("%v: %s", err, stdout)
	}
}

func TestShowNeverRoundsErrorsAway(t *testing.T) {
	if got := percent(1 - 1e-6); got != "99.9%" {
		t.Errorf("got %s", got)
	}
}

func TestShowGivesTheSummarysConcernsHoweverClassifiersArePicked(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 600, 2, 2)
	writePoints(t, "data.arrows", rows, columnOf("refund", rows, func(p point) float64 { return 9*float64(p.label) + p.x/100 }))
	for flags, picks := range map[string][]string{"": {"", "label"}, "--by shop": {"", "label", "shop=1"}} {
		s := summaryOf(t, 0, "train data.arrows --force "+flags)
		concern := s.Suspicious.First[slices.IndexFunc(s.Suspicious.First, func(f finding.Finding) bool { return f.Model != "shop=0/label" })]
		for _, pick := range picks {
			stdout, _ := runLine(t, 0, "show models.parquet "+pick)
			if alone := flags == "" || pick == "shop=1"; !strings.Contains(stdout, concern.Reason) || strings.Contains(stdout, "PRECISION") != alone {
				t.Errorf("train %s, show %s: want %q, and a confusion matrix for a single classifier, in\n%s", flags, pick, concern.Reason, stdout)
			}
		}
	}
}

func TestShowListsOnlyTheLargestOfVeryManyWeights(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 2000, 500, 2))
	for _, flags := range []string{"--categorical shop", "--basis relu"} {
		runLine(t, 0, "train data --features x,y --prove off --force "+flags)
		file := readModels(t, "models.parquet")
		m := file.Models[0]
		weights := m.Predicting().W[2:]
		largest := slices.Index(weights, slices.MaxFunc(weights, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) }))
		stdout, _ := runLine(t, 0, "show models.parquet "+m.Name)
		want := fmt.Sprintf(`\n  x .*\n  y .*\n  %s .*\n(.*\n){29}  \(bias\).*\n\nand %d smaller weights`, file.TermName(file.DenseTerms(), &m.Model, 2+largest), len(weights)-30)
		if !regexp.MustCompile(want).MatchString(stdout) {
			t.Errorf("%s: want %s in\n%s", flags, want, stdout)
		}
	}
}

func TestShowStartsWithTheWorstAndStopsAtAScreenful(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", spoilt(points(1, 12000, 60, 2), 41, func(p *point) { p.label ^= int64(p.x*1e6) % 4 / 3 }))
	runLine(t, 0, "train data --features x,y --by shop")
	short, _ := runLine(t, 0, "show models.parquet")
	long, _ := runLine(t, 0, "show models.parquet --all")
	if lines := strings.Split(short, "\n"); !strings.HasPrefix(lines[1], "shop=41/") || !strings.HasPrefix(lines[21], "and 40 more") || len(lines) > 36 {
		t.Errorf("got %s", short)
	}
	if strings.Count(long, "\nshop=") != 60 {
		t.Errorf("with --all, got %s", long)
	}
}

func TestTheSummarySaysWhenTrainingRowsFlatter(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 600, 1, 2)
	writePoints(t, "data", rows, columnOf("noise", rows, func(p point) int64 { return int64(p.z*1e6) % 200 }),
		columnOf("rare", rows, func(p point) bool { return int64(p.z*1e6)%60 == 0 }),
		columnOf("uneven", rows, func(p point) float64 { return math.Pow(1e4, float64(int64(math.Abs(p.z)*1e6)%60/59)) }))
	for flags, warns := range map[string]bool{
		"--features x,y": false, "--features z --categorical noise": true, "--features z --categorical noise --folds 3": false,
		"--features x,y --label rare": true, "--features x,y --weight uneven": true,
	} {
		if _, said := runLine(t, 0, "train data --force "+flags); strings.Contains(said, "caution   training rows flatter") != warns {
			t.Errorf("%s: said %s", flags, said)
		}
	}
}
