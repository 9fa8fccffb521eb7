package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

func modelFlag(flags flagSet) (patterns *[]string) {
	return flags.StringArray("model", nil, "use only the models that `NAME` picks: a name from show, "+
		"a part of one such as store=7 or seed=1, or a pattern with * and ?; may be repeated")
}

// openClassifiers reads a models file and assembles the models that --model picks.
func openClassifiers(ctx context.Context, path string, patterns []string) (*model.File, []*classify.Classifier, error) {
	models, err := modelfile.Open(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	if len(models.Models) == 0 {
		return nil, nil, fmt.Errorf("%q holds no models", path)
	}
	classifiers, err := classify.Assemble(models, patterns...)
	if err != nil && len(patterns) > 0 {
		err = badPick(err)
	}
	return models, classifiers, err
}

// badPick turns the error of a choice among models into one of usage.
func badPick(err error) error {
	if unknown, ok := errors.AsType[*model.UnknownModelError](err); ok {
		return usagef("%w%s; plabatch show lists them", err, didYouMean(unknown.Nearest))
	}
	return usagef("%w", err)
}

func withVerdicts(models []*model.Model, verdicts ...model.Verdict) []*model.Model {
	return slices.DeleteFunc(slices.Clone(models), func(m *model.Model) bool { return !slices.Contains(verdicts, m.Verdict) })
}
