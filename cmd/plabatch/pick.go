package main

import (
	"context"
	"errors"
	"fmt"

	"plabatch/internal/classify"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

func modelFlag(flags flagSet) (patterns *[]string) {
	return flags.StringArray("model", nil, "use only the models that `NAME` picks: a name from show, "+
		"a part of one such as store=7 or seed=1, or a pattern with * and ?; may be repeated")
}

// openRules reads a models file, and returns the rules of the models that --model picks.
func openRules(ctx context.Context, path string, patterns []string) (*model.File, []*classify.Rule, error) {
	models, err := modelfile.Open(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	if len(models.Classifiers) == 0 {
		return nil, nil, fmt.Errorf("%q holds no models", path)
	}
	rules, err := classify.Rules(models, patterns...)
	if err != nil && len(patterns) > 0 {
		err = badPick(err)
	}
	return models, rules, err
}

// badPick turns the error of a choice among models into one of usage.
func badPick(err error) error {
	if unknown, ok := errors.AsType[*model.UnknownModelError](err); ok {
		return usagef("%w%s; plabatch show lists them", err, didYouMean(unknown.Nearest))
	}
	return usagef("%w", err)
}
