package train

import (
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"plabatch/internal/evaluate"
	"plabatch/internal/finding"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/plan"
)

// noteRows says what is amiss with the rows, the holdout and the classes.
func (s *Summary) noteRows(p *plan.Plan) {
	if s.skipped.Count > 0 {
		s.notef("no rows to train on, and so no models, for %s", s.skipped)
	}
	remedy := "change --holdout-where"
	if asked, rows := p.Settings.Holdout, float64(s.Rows-s.Dropped); asked > 0 {
		remedy = "rows with the same features are held out together, so name a column that tells them apart with --id"
		if p.Columns.ID != nil {
			remedy = "rows with the same --id are held out together, so use one with more values"
		}
		// Chance moves the share by a few deviations at most, and a small move does no harm.
		if off := math.Abs(float64(s.HeldOut)/rows - asked); off > asked/4 && off > 4*math.Sqrt(asked*(1-asked)/rows) && s.Classifiers > 0 && p.Shard.Count <= 1 {
			s.notef("--holdout %v took %s of the rows; %s", asked, evaluate.Percent(float64(s.HeldOut)/rows), remedy)
		} else if s.HeldOut == 0 && s.Classifiers > 0 && p.Shard.Count <= 1 {
			s.notef("--holdout %v took no rows, so there is no accuracy; use --folds for so few", asked)
		}
	} else if len(p.Columns.HoldoutWhere) > 0 && s.HeldOut == 0 {
		s.notef("no row meets --holdout-where, so there is no accuracy; change it")
	}
	for _, f := range s.Evaluation {
		var untrained finding.Names
		for class, name := range f.Classes {
			if label := p.LabelIndex(f.Label); f.On == model.OnHoldout && !s.trainedClasses[label][name] && f.Share(class) > 0 {
				if _, named := p.Places[label][name]; named {
					untrained.Add(name)
				}
			}
		}
		if untrained.Count > 0 {
			s.notef("the holdout took every row of %s in %q, which no model can then predict; %s", untrained, f.Label, remedy)
		} else if class, found := f.BarelyRecalled(); found && p.Settings.ClassWeight != model.Balanced {
			s.notef("only %s of the rare class %q of %q is recalled on %s; --class-weight balanced trades accuracy for recall",
				evaluate.Percent(f.Recall[class]), f.Classes[class], f.Label, f.On.Rows())
		}
	}
}

// noteModels says what the verdicts are worth, and which flags had no effect.
func (s *Summary) noteModels(p *plan.Plan) {
	settings := &p.Settings
	if len(s.constant) > 0 {
		var constant finding.Names
		names := p.DenseTerms()
		for _, term := range slices.Sorted(maps.Keys(s.constant)) {
			constant.Add(names[term])
		}
		s.notef("scaled as constant, since they vary only by rounding: %s", constant)
	}
	if s.underdetermined > 0 {
		s.notef("separable means little for %s with no more rows than weights", english.Plural(int(s.underdetermined), "model", ""))
	}
	if s.Verdicts[model.LikelyNonSeparable] > 0 && settings.Prove != model.ProveFull {
		s.notef("--prove full may settle the likely-non-separable models")
	}
	if settings.WarmStart && s.warmed == 0 && s.boundaries > 0 {
		s.notef("--warm-start has no model for these labels, classes and groups, so all started afresh")
	}
	if len(settings.Etas) > 1 && settings.Init == model.InitZero && !settings.WarmStart {
		s.notef("the --eta sweep cannot matter: from zero weights, --eta only rescales them")
	}
	if len(settings.Seeds) > 1 && settings.Init == model.InitZero && settings.Order == perceptron.Cyclic {
		s.notef("the --seed sweep cannot matter: --order cyclic with --init zero makes no random choice")
	}
}
