package gate

import (
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

const inaccurate = "--min-accuracy %v: its accuracy is %.4f on %d %s"

func (g *Gates) checkGroupAccuracy(name string, e *model.Evaluation) {
	if accuracy, rows := e.Accuracy(), e.EffectiveRows(); accuracy < *g.MinAccuracy-rounding {
		g.addShortfall(finding.MinAccuracy, name, atMost(accuracy*rows, rows, *g.MinAccuracy), inaccurate, *g.MinAccuracy, accuracy, e.Rows, e.On.Rows())
	}
}

// checkAccuracy holds each label to --min-accuracy strictly.
func (g *Gates) checkAccuracy(labels []metrics.Metrics) {
	if g.MinAccuracy == nil {
		return
	}
	for _, f := range labels {
		switch {
		case f.Accuracy == nil && g.plan.Shard.Count <= 1:
			g.failRun(finding.MinAccuracy, f.Label, "--min-accuracy %v: it has no %s to be evaluated on", *g.MinAccuracy, f.On.Rows())
		case f.Accuracy != nil && *f.Accuracy < *g.MinAccuracy-rounding:
			g.failRun(finding.MinAccuracy, f.Label, inaccurate, *g.MinAccuracy, *f.Accuracy, f.Rows, f.On.Rows())
		}
	}
}
