package fit

import (
	"context"
	"math"
	"slices"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// prepare scales and orders a set's rows for training.
func prepare(ctx context.Context, pool *work.Pool, p *plan.Plan, from dataset.Allocator, s *plan.TrainingSet) (_ *perceptron.Data, err error) {
	rows := perceptron.Rows{X: &s.X, Training: s.Training, Weights: s.Weights, Key: s.Seed}
	if p.Settings.Scale == model.ScaleStandard {
		if rows.Scaler, err = dataset.FitScaler(ctx, pool, &s.X, s.Training, p.Scaling()); err != nil {
			return nil, err
		}
	}
	return perceptron.Prepare(ctx, pool, from, rows, p.Settings.Order)
}

func problemOf(p *plan.Plan, m *plan.Model, start *dataset.Plane, data *perceptron.Data, weights *classWeights) perceptron.Problem {
	problem := perceptron.Problem{
		Data: data, Task: m.Selector, Seed: m.Seed, Eta: m.Eta, Margin: m.Margin, Start: start,
		ClassWeights: [2]float64{1, 1}, RandomStart: p.Settings.Init == model.InitRandom,
	}
	if p.Settings.ClassWeight == model.Balanced {
		half := float64(m.Rows) / 2
		problem.ClassWeights = [2]float64{half / float64(m.Positives), half / float64(m.Rows-m.Positives)}
	}
	if p.Settings.Rule != perceptron.Averaged {
		return problem
	}
	// Scale the margin by the mean row weight, so that the unit of --weight does not matter.
	positive, negative := weights.sides(m)
	problem.Margin *= (positive + negative) / float64(m.Rows)
	if p.Settings.ClassWeight != model.Balanced && p.Settings.Scale == model.ScaleStandard {
		problem.StartBias = startBias(positive, negative)
	}
	return problem
}

// startBias is three quarters of the class log odds. On centred rows only the bias can favour the majority class, and
// an update moves it ‖z‖² times less than it moves a score. From zero, a rare class's weights would fit noise before
// the bias converged. Rounding makes it the same on every CPU.
func startBias(positive, negative float64) float64 {
	return math.Round(12*math.Log(positive/negative)) / 16
}

func (t *team) trainer() perceptron.Trainer {
	return perceptron.Trainer{Options: t.plan.Settings.Options, Kernel: t.Kernel, Memory: t.memory, Visited: &t.Progress.Visited, DropLast: true}
}

// train runs the perceptrons, and records how training went.
func (t *team) train(ctx context.Context) error {
	defer t.Progress.Spent(sched.Training, time.Now())
	defer t.memory.Free()
	var problems []*perceptron.Problem
	for _, m := range t.members {
		if m.planned.SingleClass() {
			continue
		}
		problems = append(problems, &m.problem)
		// A wide model nearly always keeps its average, so that is written straight into the results' memory.
		if features := m.from.Set.X.Features(); t.plan.Settings.Rule == perceptron.Averaged && m.Rows < rowsPerTerm*int64(features) {
			var err error
			if m.problem.AverageBuffer, err = dataset.Make[float64](t.results, features); err != nil {
				return err
			}
		}
	}
	if err := t.trainer().Train(ctx, problems); err != nil {
		return err
	}
	for _, m := range t.members {
		if result := &m.problem.Result; !m.planned.SingleClass() {
			m.Epochs = result.EpochsRun
			m.Updates = result.Updates
			m.Mistakes = result.Mistakes
			m.Stop = result.Stop
			m.MarginBound = result.MarginBound
			if result.Overflowed {
				m.Fail("the weights overflowed: use --scale standard, or a smaller --eta or --weight")
				continue
			}
		}
		m.Plane, m.Source = m.preferred(t.plan.Settings.Rule)
		if m.inFold { // a fold's model keeps only the plane that predicts
			if average := t.predictor(m); average != nil {
				m.Plane = *average
			}
			if err := t.keep(m, &m.Plane); err != nil {
				return err
			}
		}
	}
	t.members = slices.DeleteFunc(t.members, func(m *member) bool { return m.inFold })
	return nil
}

// preferred returns the weights that the rule publishes.
func (m *member) preferred(rule perceptron.Rule) (dataset.Plane, model.Source) {
	switch result := &m.problem.Result; {
	case m.planned.SingleClass():
		return dataset.Plane{W: make([]float64, m.from.Set.X.Features()), Bias: float64(2*min(m.Positives, 1) - 1)}, ""
	case result.Kept.W == nil:
		return result.Last, model.FromLast
	case rule == perceptron.Pocket:
		return result.Kept, model.FromPocket
	default:
		return result.Kept, model.FromAverage
	}
}

// A separator overfits label noise if it has fewer than rowsPerTerm rows for each nonzero weight.
const rowsPerTerm = 100

// predictor returns the averaged weights if they should predict in place of the model's own, or else nil.
func (t *team) predictor(m *member) *dataset.Plane {
	average := m.problem.Average
	if !t.plan.Settings.Predictor || average.W == nil || m.Source == model.FromAverage || m.Rows >= rowsPerTerm*int64(average.Nonzero()) {
		return nil
	}
	return &average
}

// keep moves a plane's weights off the heap, to memory that can spill.
func (t *team) keep(m *member, plane *dataset.Plane) error {
	if buffer := m.problem.AverageBuffer; len(buffer) > 0 && &buffer[0] == &plane.W[0] {
		return nil
	}
	kept, err := dataset.Make[float64](t.results, len(plane.W))
	copy(kept, plane.W)
	plane.W = kept
	return err
}

// Replay trains a model again without a warm start, and returns its start and its first updates, up to limit.
func Replay(ctx context.Context, res sched.Resources, p *plan.Plan, s *plan.TrainingSet, m *plan.Model, limit int) ([]perceptron.Step, error) {
	t := &team{Resources: res, plan: p, memory: res.Memory.NewArena()}
	defer t.memory.Free()
	data, err := prepare(ctx, res.Pool, p, t.memory, s)
	if err != nil {
		return nil, err
	}
	return t.trainer().Replay(ctx, new(problemOf(p, m, nil, data, &classWeights{set: s})), limit)
}

// classWeights sums --weight by class. It caches the last sums, since consecutive models often have the same labels.
type classWeights struct {
	set     *plan.TrainingSet
	labels  *uint16
	byClass []float64
}

// sides returns the weight of a model's positive and of its negative training rows.
func (w *classWeights) sides(m *plan.Model) (positive, negative float64) {
	if w.set.Weights == nil {
		return float64(m.Positives), float64(m.Rows - m.Positives)
	}
	if labels := m.Selector.Labels; w.labels != &labels[0] {
		w.labels, w.byClass = &labels[0], w.byClass[:0]
		for _, row := range w.set.Training {
			if class := int(labels[row]); class != dataset.NoClass {
				w.byClass = append(w.byClass, make([]float64, max(0, class+1-len(w.byClass)))...)
				w.byClass[class] += w.set.Weights[row]
			}
		}
	}
	for class, weight := range w.byClass {
		if class == m.Selector.Positive {
			positive = weight
		} else if class == m.Selector.Negative || m.Selector.Negative == dataset.Rest {
			negative += weight
		}
	}
	return positive, negative
}
