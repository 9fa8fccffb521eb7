package gate

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// A change is gross if it is by this factor, or by this many standard deviations.
const gross = 4

// checkDrift tests a subject's rows, classes, missing values and features against those of the previous run.
func (g *Gates) checkDrift(found *faults, label int, s subject) {
	now, before := s.now, s.before
	if now == nil || before == nil {
		return
	}
	if chance := chanceOfLoss(before.rows, now.rows); chance < falseAlarms {
		found.add(finding.DataChanged, chance, "it has %.0f usable rows, and had %.0f", now.rows, before.rows)
	}
	if g.plan.IsWhole(label) {
		g.checkClasses(found, label, now, before)
	}
	tests := float64(len(now.columns) + len(now.features))
	for i, column := range g.plan.Columns.Spans {
		had, has := before.columns[i], now.columns[i]
		if chance := chanceOfShare(had, has) * tests; chance < falseAlarms {
			found.add(finding.DataChanged, chance, "the feature %q is missing in %.0f of %.0f rows, and was in %.0f of %.0f",
				column.Name, has.missing, has.missing+has.valued, had.missing, had.missing+had.valued)
		}
		if chance := chanceOfCollapse(before.levels[i], now.levels[i], column.Traits().Indicators) * tests; chance < falseAlarms {
			found.add(finding.DataChanged, chance, "the values of %q vary by %.3g, and varied by %.3g", column.Name, now.levels[i].deviation, before.levels[i].deviation)
		}
		for j := column.From; j < min(column.To, len(now.features)); j++ {
			had, has := before.features[j], now.features[j]
			if chance := chanceOfMove(had, has) * tests; chance < falseAlarms {
				found.add(finding.DataChanged, chance, "the feature %q has a mean of %.4g and a standard deviation of %.4g, and had %.4g and %.4g",
					column.FeatureName(j-column.From), has.mean, has.deviation, had.mean, had.deviation)
				break // one element stands for a vector
			}
		}
	}
}

func (g *Gates) checkClasses(found *faults, label int, now, before *census) {
	earlier, indices := g.matcher.Label(label)
	classes := g.previous.Columns.Labels[earlier].Values
	// A class that today's models do not name may be any part of their rest.
	today := slices.Repeat([]float64{now.rest}, len(classes))
	for class, index := range indices {
		if index != dataset.UnseenClass && (now.classRows[class] > 0 || class == g.plan.Positive(label)) {
			today[index] = now.classRows[class]
		}
	}
	beforeRows, nowRows := floats.Sum(before.classRows)+before.rest, floats.Sum(now.classRows)+now.rest
	test := func(had, has float64, name func() string) {
		if chance := chanceOfShare(presence{had, beforeRows - had}, presence{has, nowRows - has}) * float64(len(classes)); chance < falseAlarms {
			found.add(finding.DataChanged, chance, "%s of %q has %.0f of %.0f training rows, and had %.0f of %.0f",
				name(), g.plan.Columns.Labels[label].Name, has, nowRows, had, beforeRows)
		}
	}
	for class, rows := range before.classRows {
		test(rows, today[class], func() string { return "the class " + strconv.Quote(classes[class]) })
	}
	if positive := g.plan.Positive(label); positive >= 0 {
		test(before.rest, nowRows-now.classRows[positive], func() string { return "every other class" })
	}
}

// Each of these returns 1 unless a change is gross. It then returns the chance of the change, if the true one is no more
// than half of that, as a season might make it.

// chanceOfLoss is for a count of rows.
func chanceOfLoss(before, now float64) float64 {
	if gross*now >= before {
		return 1
	}
	return atMost(now, now+before, 1.0/3)
}

// chanceOfShare is for the share of the rows that have a class or a value. Its odds must fall grossly, and the share
// itself by a quarter.
func chanceOfShare(before, now presence) float64 {
	had, has := before.valued+before.missing, now.valued+now.missing
	if gross*now.valued*before.missing > before.valued*now.missing || !(4*now.valued/has < 3*before.valued/had) {
		return 1
	}
	// Either side may be the rare one, whose count is the less certain.
	tail := func(few, many, fewOf, manyOf float64) float64 {
		return atMost(few, few+many, (fewOf+1)/(fewOf+1+2*(manyOf+1)))
	}
	return max(tail(now.valued, before.valued, now.missing, before.missing), tail(before.missing, now.missing, before.valued, now.valued))
}

// chanceOfMove is for a feature's centre and spread. A standard deviation may come from one wild value, so each test also
// shows that at least a fifth of the rows differ. A feature that was constant had no effect, and may become anything.
func chanceOfMove(before, now moments) float64 {
	narrow, wide := before, now
	if narrow.deviation > wide.deviation {
		narrow, wide = wide, narrow
	}
	shift := math.Abs(now.mean - before.mean)
	moved := shift > gross*narrow.deviation && shift > wide.deviation/2
	rescaled := 2*wide.spreadCount > wide.count && min(wide.spread, wide.deviation) > gross*narrow.deviation
	if before.deviation == 0 || !moved && !rescaled {
		return 1
	}
	return math.Pow(0.8, min(before.count, now.count))
}

// chanceOfCollapse is for a column's Dispersion. Indicators have one of minIndicators once a fifth of the rows differ.
// Other values may have long tails, so theirs must change by far more.
func chanceOfCollapse(before, now moments, indicators bool) float64 {
	const minIndicators = 0.55
	had, has := before.deviation, now.deviation
	if indicators && had > max(minIndicators, gross*has) || !indicators && had > 0 && max(had, has) > 8*gross*min(had, has) {
		return math.Pow(0.8, min(before.count, now.count))
	}
	return 1
}

// checkLabels fails a run whose input has lost a label.
func (g *Gates) checkLabels() {
	today := g.plan.Columns.LeftOutByFlags()
	for _, column := range slices.Concat(g.plan.Columns.Features, g.plan.Columns.Labels) {
		today[column.Name], today[column.InputName()] = true, true
	}
	shared := slices.ContainsFunc(g.previous.Columns.Labels, func(c feature.Column) bool { return g.plan.LabelIndex(c.Name) >= 0 })
	for _, label := range g.previous.Columns.Labels {
		if _, present := today[label.Name]; shared && !present && (label.Tag == "" || !today[label.Of]) { // a rare tag comes and goes
			g.failRun(finding.DataChanged, label.Name, "the label has vanished from the input")
		}
	}
}

// findVanished suspects each group that had a classifier and now has none, unless new groups have taken their place, as
// when a window moves.
func (g *Gates) findVanished() {
	if !g.comparesData() || g.previous.Shard != g.plan.Shard || g.previous.Settings.PerFile != g.plan.Settings.PerFile ||
		!slices.EqualFunc(g.previous.Columns.By, g.plan.Columns.By, func(a, b feature.Column) bool { return a.Name == b.Name }) {
		return
	}
	byLabel := map[string][]string{}
	for name, before := range g.previous.groups {
		if label := g.previous.Columns.Labels[before.label].Name; !g.served[name] && !before.Fallback {
			byLabel[label] = append(byLabel[label], name)
		}
	}
	for label, column := range g.plan.Columns.Labels {
		var names finding.Names
		var lost float64
		vanished := slices.Sorted(slices.Values(byLabel[column.Name]))
		for _, name := range vanished {
			names.Add(g.previous.GroupName(g.previous.groups[name].File, g.previous.groups[name].Key))
			lost += g.previous.groups[name].rows
		}
		for _, name := range vanished {
			before := g.previous.groups[name]
			s := &suspect{Classifier: &model.Classifier{Name: name, Group: before.Group, Label: label}, subject: subject{before: before.census, vanished: before.rows}}
			if 2*g.newRows[label] < lost {
				s.faults.add(finding.DataChanged, chanceOfLoss(before.rows, 0), "it has vanished, and had %.0f rows", before.rows)
			} else if g.plan.Settings.PerFile { // every file may have a new name, but not every key
				s.vanished = 0
			}
			g.suspects, g.groups[g.plan.ClassifierName(s.Group, "")] = append(g.suspects, s), true
		}
		if len(vanished) > 0 {
			g.Notes = append(g.Notes, fmt.Sprintf("%s: groups with %.0f rows have vanished: %s", column.Name, lost, names))
		}
	}
}

// checkVanished fails a label whose vanished groups held much of its rows.
func (g *Gates) checkVanished(found *faults, s subject) {
	limit := 0.5
	if g.MaxRegression != nil {
		limit = min(limit, *g.MaxRegression)
	}
	if s.before != nil && s.vanished > (limit+rounding)*s.before.rows {
		found.add(finding.DataChanged, 0, "groups that had %.0f of its %.0f rows have vanished", s.vanished, s.before.rows)
	}
}
