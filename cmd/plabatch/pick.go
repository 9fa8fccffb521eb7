package main

import (
	"errors"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

func modelFlag(flags flagSet) (patterns *[]string) {
	return flags.StringArray("model", nil, "use only the models that `NAME` picks: a name from show, "+
		"a part of one such as store=7 or seed=1, or a pattern with * and ?; may be repeated")
}

// badPick turns the error of a choice among models into one of usage.
func badPick(err error) error {
	if unknown, ok := errors.AsType[*model.UnknownModelError](err); ok {
		return usagef("%w%s; plabatch show lists them", err, didYouMean(unknown.Nearest))
	} else if errors.Is(err, finding.InvalidOptions) {
		return usagef("%w", err)
	}
	return err
}
