package gate

import (
	"math"

	"plabatch/internal/model"
)

// Comparison weighs the rows that both a classifier and the one that it would replace have predicted.
type Comparison struct {
	Rows                   int64
	Weight, SquaredWeights float64
	// Right is what today's gets right. Worse is what only the previous one does, and Better only today's.
	Right, Worse, Better float64
	// For each metric, sinceStored is its fall from the stored one, and sincePrevious that from the previous classifier's
	// on today's rows. belowChance is how far the latter is under a blind guess's.
	sinceStored, sincePrevious, belowChance [len(metricNames)]fall
	storedRows                              float64 // that the previous classifier was evaluated on
	expected                                bool    // there is a previous classifier
	// redrawn says that the previous classifier may have been trained on today's held-out rows.
	redrawn bool
}

var metricNames = [...]string{"accuracy", "balanced accuracy", "AUC"}

// estimate is a metric with a bound on its variance. It is NaN if unknown.
type estimate struct{ value, variance float64 }

// estimatesOf returns the metrics of an evaluation, and those of a blind guess, whose accuracy is unknown.
func estimatesOf(e *model.Evaluation) (found, blind [len(metricNames)]estimate) {
	// Two more rows on each side keep a small sample's variance from being 0.
	variance := func(share, rows float64) float64 {
		share = (share*rows + 2) / (rows + 4)
		return share * (1 - share) / rows
	}
	all, _, _ := e.Weights()
	rows, recalls := e.EffectiveRows(), e.Recalls()
	classes, fewest := float64(len(recalls)), rows
	found[0], found[1].value = estimate{e.Accuracy(), variance(e.Accuracy(), rows)}, e.BalancedAccuracy()
	for _, class := range recalls {
		found[1].variance += variance(class.Correct/class.Weight, rows*class.Weight/all) / classes / classes
		fewest = min(fewest, rows*class.Weight/all)
	}
	if found[2] = (estimate{e.AUC, variance(e.AUC, fewest)}); classes < 2 {
		found[1].value = math.NaN()
	}
	return found, [...]estimate{{value: math.NaN()}, {value: 1 / classes}, {value: 0.5}}
}

// fall holds two values of a metric, as sums over classifiers that are weighted by their rows.
type fall struct{ weight, before, now, variance float64 }

func (f *fall) add(other fall) {
	*f = fall{f.weight + other.weight, f.before + other.before, f.now + other.now, f.variance + other.variance}
}

func addFalls(to *[len(metricNames)]fall, rows float64, before, now [len(metricNames)]estimate) {
	for i, a := range before {
		if b := now[i]; !math.IsNaN(a.value + b.value) {
			to[i].add(fall{rows, rows * a.value, rows * b.value, rows * rows * (a.variance + b.variance)})
		}
	}
}

// chance bounds that of the fall, if the true one is at most limit.
func (f fall) chance(limit float64) float64 {
	if excess := f.before - f.now - limit*f.weight; excess > 0 {
		return float64(len(metricNames)) * math.Erfc(excess/math.Sqrt(2*f.variance)) / 2
	}
	return 1
}

// Count adds a row.
func (c *Comparison) Count(weight float64, rightBefore, rightNow bool) {
	c.Rows, c.Weight, c.SquaredWeights = c.Rows+1, c.Weight+weight, c.SquaredWeights+weight*weight
	switch {
	case rightNow && rightBefore:
		c.Right += weight
	case rightNow:
		c.Right, c.Better = c.Right+weight, c.Better+weight
	case rightBefore:
		c.Worse += weight
	}
}

// Add adds the rows of another comparison.
func (c *Comparison) Add(other Comparison) {
	c.Rows += other.Rows
	c.Weight += other.Weight
	c.SquaredWeights += other.SquaredWeights
	c.Right += other.Right
	c.Worse += other.Worse
	c.Better += other.Better
	c.storedRows, c.expected, c.redrawn = c.storedRows+other.storedRows, c.expected || other.expected, c.redrawn || other.redrawn
	for i := range metricNames {
		c.sinceStored[i].add(other.sinceStored[i])
		c.sincePrevious[i].add(other.sincePrevious[i])
		c.belowChance[i].add(other.belowChance[i])
	}
}

// Accuracies returns today's accuracy and the previous one.
func (c *Comparison) Accuracies() (now, before float64) {
	return c.Right / c.Weight, (c.Right + c.Worse - c.Better) / c.Weight
}
