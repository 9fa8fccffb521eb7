package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"
)

// side is one of the two versions of the code.
type side int

const (
	base side = iota
	tree
)

const (
	// confidence is that of the interval around a median ratio. Unchanged code puts the whole
	// interval above 1 in at most one retrial of 200, and must pass the threshold besides.
	confidence = 0.99
	// minRetrials is the minimum number of pairs that gives such an interval.
	minRetrials = 8
)

// measurement is one run of one benchmark.
type measurement struct {
	name    string
	seconds float64
	updates float64
	counted bool // whether it reports updates
}

// gate compares the two sides.
//
// A shared machine's speed varies by more than the threshold from one second to the next, so the
// gate tests the median ratio within pairs of neighbouring runs, which assumes nothing about the
// noise. A few rounds of every benchmark only select suspects. Each suspect is then tested on new
// pairs, which avoids selection bias.
type gate struct {
	pattern          string
	rounds, retrials int
	threshold        float64
	measure          func(s side, pattern string) ([]measurement, error)
}

// runs holds the runs of one benchmark on each side, in order.
type runs [2][]measurement

// compare returns a finding for each benchmark, in the order in which they ran.
func (g gate) compare() ([]finding, error) {
	names, all, err := g.interleave(g.pattern, g.rounds, func(map[string]runs) bool { return false })
	if err != nil {
		return nil, err
	}
	findings := make([]finding, len(names))
	var suspects []*finding
	for i, name := range names {
		if findings[i] = g.screen(name, all[name]); findings[i].verdict == suspect {
			suspects = append(suspects, &findings[i])
		}
	}
	// One slow kernel slows many benchmarks. The worst is tried first, and one failure is enough.
	slices.SortStableFunc(suspects, func(a, b *finding) int { return cmp.Compare(b.ratio, a.ratio) })
	for _, f := range suspects {
		if err := g.retry(f); err != nil {
			return nil, err
		}
		if f.verdict == slower {
			break
		}
	}
	return findings, nil
}

// interleave runs pairs until there are enough or the result is decided. The sides take turns to go
// first, so that a drift in the machine's speed favours neither.
func (g gate) interleave(pattern string, pairs int, decided func(map[string]runs) bool) (names []string, all map[string]runs, err error) {
	all = map[string]runs{}
	for pair := 0; pair < pairs && !decided(all); pair++ {
		for _, s := range []side{side(pair % 2), side(1 - pair%2)} {
			measurements, err := g.measure(s, pattern)
			if err != nil {
				return nil, nil, err
			}
			for _, m := range measurements {
				r, seen := all[m.name]
				if !seen {
					names = append(names, m.name)
				}
				r[s] = append(r[s], m)
				all[m.name] = r
			}
		}
	}
	return names, all, nil
}

// screen favours false positives, which cost only time.
func (g gate) screen(name string, r runs) finding {
	switch {
	case len(r[base]) == 0:
		return finding{name: name, verdict: added}
	case len(r[tree]) == 0:
		return finding{name: name, verdict: removed}
	}
	f := finding{name: name, verdict: passed}
	f.describe(r)
	if change := r.changeInUpdates(); change != "" {
		f.verdict, f.detail = changed, change
	} else if f.ratio > 1+g.threshold/2 || r.fastest(tree)/r.fastest(base) > 1+g.threshold {
		f.verdict = suspect
	}
	return f
}

func (g gate) retry(f *finding) error {
	// Stopping once the remaining pairs cannot fail the benchmark changes no verdict.
	cannotFail := func(all map[string]runs) bool {
		ratios := all[f.name].ratios()
		return !g.isSlower(append(ratios, slices.Repeat([]float64{2 + g.threshold}, g.retrials-len(ratios))...))
	}
	_, all, err := g.interleave(only(f.name), g.retrials, cannotFail)
	if err != nil {
		return err
	}
	r := all[f.name]
	if len(r.ratios()) == 0 {
		return fmt.Errorf("benchmark %s does not run alone", f.name)
	}
	f.describe(r)
	f.verdict = passed
	if g.isSlower(r.ratios()) {
		f.verdict = slower
	}
	return nil
}

func (g gate) isSlower(ratios []float64) bool {
	ratio := median(ratios)
	return ratio.Lo > 1 && ratio.Center > 1+g.threshold
}

// only returns the pattern that selects one benchmark.
func only(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta("Benchmark"+name), "/", "$/^") + "$"
}

func median(values []float64) benchmath.Summary {
	return benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), confidence)
}

func (f *finding) describe(r runs) {
	ratios := r.ratios()
	f.pairs, f.ratio = len(ratios), median(ratios).Center
	f.fastest = [2]float64{r.fastest(base), r.fastest(tree)}
}

// ratios returns, for each pair, the working tree's time over the revision's.
func (r runs) ratios() []float64 {
	ratios := make([]float64, min(len(r[base]), len(r[tree])))
	for i := range ratios {
		ratios[i] = r[tree][i].seconds / r[base][i].seconds
	}
	return ratios
}

func (r runs) fastest(s side) float64 {
	return slices.MinFunc(r[s], func(a, b measurement) int { return cmp.Compare(a.seconds, b.seconds) }).seconds
}

// changeInUpdates describes how the working tree's count differs from the revision's, if it does.
func (r runs) changeInUpdates() string {
	want := r[base][0]
	for _, got := range r[tree] {
		switch {
		case want.counted && !got.counted:
			return fmt.Sprintf("%.15g, now not reported", want.updates)
		case want.counted && got.updates != want.updates:
			return fmt.Sprintf("%.15g, now %.15g", want.updates, got.updates)
		}
	}
	return ""
}
