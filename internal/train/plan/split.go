package plan

import (
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
)

// Split says what each row of a training set is for. Its lists ascend, and a row that is in neither
// Training nor Holdout is dropped.
type Split struct {
	Training, Holdout []int32
	// Evaluated are the rows that the metrics are computed on, and On says what kind they are.
	Evaluated []int32
	On        model.On
	// folds divides the rows by hashes, which has one for each row. They are empty without --folds.
	folds  Partition
	hashes []uint32
}

// Choosing returns the rows for model selection within a sweep: held-out or out-of-fold ones if there are any.
func (s *Split) Choosing() (model.On, []int32) {
	switch {
	case len(s.Holdout) > 0:
		return model.OnHoldout, s.Holdout
	case s.folds.count > 0:
		return model.OnFolds, s.Training
	}
	return model.OnTraining, s.Training
}

// split is the one place that decides what each row is for.
func (p *Plan) split(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet) (split Split, err error) {
	split = Split{On: p.On()}
	if split.Training, err = p.usableRows(from, s); err != nil {
		return split, err
	}
	var hashes []uint64
	if p.Settings.Holdout > 0 || p.Settings.Folds > 0 {
		if hashes, err = p.hashRows(ctx, pool, from, s, split.Training); err != nil {
			return split, err
		}
	}
	if p.Settings.Folds > 0 {
		if err := split.hashFolds(from, s.Stored.Rows, p.Settings.Folds, hashes); err != nil {
			return split, err
		}
	}
	split.Evaluated = split.Training
	if split.On == model.OnHoldout {
		usable := split.Training
		if split.Holdout, err = dataset.Make[int32](from, len(usable)); err != nil {
			return split, err
		}
		split.Training, split.Holdout = usable[:0], split.Holdout[:0]
		for i, row := range usable {
			byHash := p.Settings.Holdout > 0 && float64(hashes[i]) < p.Settings.Holdout*0x1p31
			byCondition := s.table.HeldOut != nil && s.table.HeldOut[s.group.From+int(row)]
			if byHash || byCondition {
				split.Holdout = append(split.Holdout, row)
			} else {
				split.Training = append(split.Training, row)
			}
		}
		split.Evaluated = split.Holdout
	}
	if s.fallback {
		split.Evaluated, err = p.inSmallGroups(from, &s.table.Groups, split.Training, split.Evaluated)
	}
	return split, err
}

// usableRows omits the rows with a null label, a weight of zero, or a missing value that will not be imputed.
func (p *Plan) usableRows(from dataset.Allocator, s *TrainingSet) ([]int32, error) {
	usable, err := dataset.Make[int32](from, s.Stored.Rows)
	if err != nil {
		return nil, err
	}
	var missing []int32
	if !p.Settings.Missing.Fills() {
		missing = s.incomplete()
	}
	count, weights := 0, s.Weights
	for row, class := range s.Targets[0].Classes {
		if len(missing) > 0 && int(missing[0]) == row {
			missing = missing[1:]
		} else if class != dataset.NoClass && (weights == nil || weights[row] > 0) {
			usable[count] = int32(row)
			count++
		}
	}
	return usable[:count], nil
}

// inSmallGroups returns the rows that the fallback predicts: those of groups with too few training rows for their own
// classifier.
func (p *Plan) inSmallGroups(from dataset.Allocator, groups *dataset.Groups, training, rows []int32) ([]int32, error) {
	small, err := dataset.Make[int32](from, len(rows))
	if err != nil {
		return nil, err
	}
	small = small[:0]
	for _, end := range groups.Ends {
		trained, _ := slices.BinarySearch(training, int32(end))
		within, _ := slices.BinarySearch(rows, int32(end))
		if trained < p.Settings.Fallback {
			small = append(small, rows[:within]...)
		}
		training, rows = training[trained:], rows[within:]
	}
	return small, nil
}
