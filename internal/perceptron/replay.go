package perceptron

import (
	"context"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// Step is the plane after one update, in the input's units.
type Step struct {
	Epoch, Row int // the row of the input's matrix that caused it, or -1 for the start
	Plane      dataset.Plane
}

// Replay trains a problem, and returns its start and its first updates, up to limit.
func (t Trainer) Replay(ctx context.Context, p *Problem, limit int) ([]Step, error) {
	if p.Data.trained.IsFloat32() {
		return replay(ctx, newDriver[float32](t), p, limit)
	}
	return replay(ctx, newDriver[float64](t), p, limit)
}

func replay[T exact.Float](ctx context.Context, d *driver[T], p *Problem, limit int) ([]Step, error) {
	team, err := d.begin([]*Problem{p})
	if err != nil {
		return nil, err
	}
	l, data := team[0], p.Data
	steps := []Step{{Row: -1, Plane: data.Scaler.Unscale(l.Weights(nil))}}
	l.oneAtATime = true
	l.resume(0)
	for more := limit > 0; more && ctx.Err() == nil; more = len(steps) <= limit && (l.nextSegment() || l.nextPass()) {
		d.kernel.Sequential(l.Learner)
		if l.counting || len(l.Updates()) == 0 {
			continue
		}
		row := l.current.examples[l.Updates()[0]].Row()
		if data.copied {
			row = int(data.sources[row])
		}
		steps = append(steps, Step{int(l.history.epochs) + 1, row, data.Scaler.Unscale(l.Weights(nil))})
	}
	return steps, context.Cause(ctx)
}
