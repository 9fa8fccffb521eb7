package gate

import (
	"fmt"

	"gonum.org/v1/gonum/mathext"

	"plabatch/internal/evaluate"
	"plabatch/internal/model"
)

// falseAlarms is the most chance that one gate fails a run whose groups all meet its limit.
const falseAlarms = 0.002

// rounding forgives the last bit of a share that equals a gate's limit.
const rounding = 1e-12

// doubt is a group that misses a limit by more than one group would by chance.
type doubt struct {
	name, reason string
	chance       float64 // that a group which just meets the limit does as badly
}

func (g *Gates) addDoubt(name string, chance float64, format string, args ...any) {
	if g.plan.Grouped() && chance < falseAlarms {
		g.doubts = append(g.doubts, doubt{name, fmt.Sprintf(format, args...), chance})
	}
}

// settleDoubts fails the groups that chance cannot explain, given how many there are in all shards.
func (g *Gates) settleDoubts() {
	for _, d := range g.doubts {
		if d.chance*float64(g.classifiers*max(g.plan.Shard.Count, 1)) < falseAlarms {
			g.failures.AddGradedf(-d.chance, d.name, "%s", d.reason)
		}
	}
}

// atMost returns the chance of at most k successes in n trials that each succeed with chance p. The
// counts need not be whole.
func atMost(k, n, p float64) float64 {
	if k >= n {
		return 1
	}
	return mathext.RegIncBeta(n-k, k+1, 1-p)
}

func (g *Gates) doubtAccuracy(name string, e *model.Evaluation) {
	if accuracy, rows := e.Accuracy(), e.EffectiveRows(); accuracy < *g.MinAccuracy-rounding {
		g.addDoubt(name, atMost(accuracy*rows, rows, *g.MinAccuracy),
			"--min-accuracy %v: its accuracy is %.4f on %d %s", *g.MinAccuracy, accuracy, e.Rows, e.On.Rows())
	}
}

// checkAccuracy holds each label to --min-accuracy strictly.
func (g *Gates) checkAccuracy(figures []evaluate.Figures) {
	for _, f := range figures {
		switch {
		case g.MinAccuracy == nil:
		case f.Accuracy == nil && g.plan.Shard.Count <= 1:
			g.failRun(f.Label, "--min-accuracy %v: it has no %s to be judged on", *g.MinAccuracy, f.On.Rows())
		case f.Accuracy != nil && *f.Accuracy < *g.MinAccuracy-rounding:
			g.failRun(f.Label, "--min-accuracy %v: its accuracy is %.4f on %d %s", *g.MinAccuracy, *f.Accuracy, f.Rows, f.On.Rows())
		}
	}
}
