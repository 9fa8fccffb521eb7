package verify

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/train/crossval"
	"plabatch/internal/train/plan"
)

// Prediction is what a classifier with one model makes of a row.
type Prediction struct {
	Positive bool // the row is of the positive class
	Weight   float64
	// Score is a logit for an out-of-fold row, since each fold's own scores have their own scale.
	Score float64
	// Probability is that of the positive class, or NaN without --folds.
	Probability float64
}

// PredictionVisitor takes the answers for the rows that a classifier is judged on. They last only for the
// call, and many calls run at once.
type PredictionVisitor func(classifier string, on model.On, predictions []Prediction) error

// Predictions visits each classifier that tells two classes, or one from the rest, apart. For out-of-fold
// rows it trains the folds again.
func Predictions(ctx context.Context, res compute.Resources, models *model.File, files []store.File, visit PredictionVisitor) error {
	memory := res.Memory.NewArena()
	defer memory.Free()
	p, input, err := Reopen(ctx, res, memory, models, files)
	if err != nil {
		return err
	}
	p.SkipLeaks = true
	stored := byName(models)
	return sched.Run(ctx, res, p, input, sched.Stages{
		Process: func(ctx context.Context, chunk sched.Chunk) error {
			classifiers := keepBestBinary(p, chunk.Sets, stored)
			if p.On() == model.OnFolds {
				if err := crossval.Train(ctx, res, p, chunk); err != nil {
					return err
				}
			}
			return res.Pool.Each(ctx, len(classifiers), func(ctx context.Context, i int) error {
				c := classifiers[i]
				predictions, err := predictionsOf(ctx, res, p, c, stored[c.Models[0].Name])
				if err != nil || len(predictions) == 0 {
					return err
				}
				return visit(c.Name, c.Set.On, predictions)
			})
		},
		Write: func([]*plan.Classifier) error { return nil },
	})
}

// keepBestBinary leaves the sets only the best model of each classifier that has one task, and returns
// those classifiers.
func keepBestBinary(p *plan.Plan, sets []*plan.TrainingSet, stored map[string]*model.Model) (kept []*plan.Classifier) {
	for _, s := range sets {
		for _, c := range s.Classifiers {
			binary := p.IsBinary(c.Label)
			c.Models = slices.DeleteFunc(c.Models, func(m *plan.Model) bool {
				found := stored[m.Name]
				return !binary || found == nil || !found.Best || found.Verdict == model.Failed || m.Verdict == model.Failed
			})
			if len(c.Models) == 0 {
				c.Folds = nil
				continue
			}
			for fold, models := range c.Folds {
				c.Folds[fold] = slices.DeleteFunc(models, func(m *plan.Model) bool { return m.Sweep != c.Models[0].Sweep })
			}
			kept = append(kept, c)
		}
	}
	return kept
}

func predictionsOf(ctx context.Context, res compute.Resources, p *plan.Plan, c *plan.Classifier, stored *model.Model) ([]Prediction, error) {
	s := c.Set
	predictions := make([]Prediction, 0, len(s.Evaluated))
	add := func(rows []int32, plane dataset.Plane, calibration *model.Calibration) {
		for _, row := range rows {
			a := Prediction{
				Positive:    int(c.Classes[row]) == c.Models[0].Task.Positive,
				Weight:      s.Weight(row),
				Score:       s.X.Score(plane, int(row)),
				Probability: math.NaN(),
			}
			if calibration != nil {
				logit := calibration.Logit(a.Score)
				a.Probability = 1 / (1 + math.Exp(-logit))
				if s.On == model.OnFolds {
					a.Score = logit
				}
			}
			predictions = append(predictions, a)
		}
	}
	if s.On != model.OnFolds {
		add(s.Evaluated, stored.WithSparse(s.Sparse).Predicting(), stored.Calibration)
		return predictions, nil
	}
	folds, err := crossval.Classifiers(ctx, res, dataset.Heap{}, p, c)
	if err != nil || len(folds) == 0 {
		return nil, err
	}
	for fold, rows := range s.ByFold(s.Evaluated) {
		if unseen := folds[fold]; unseen != nil {
			add(rows, unseen.Models[0].Predicting(), &unseen.Calibrations[0])
		}
	}
	return predictions, nil
}
