package train

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/solver"
	"plabatch/internal/train/plan"
)

// minEventsPerWeight is the usual rule for how many rows of its rarer class a linear model needs so as not to overfit.
const minEventsPerWeight = 10

// noteOverfit warns of metrics on training rows that the models could largely memorise.
func (s *Summary) noteOverfit(p *plan.Plan) {
	if p.On() == model.OnTraining && s.Accuracy != nil && 10*s.fewRows > s.rows {
		s.Overfit = "training rows flatter these metrics, as the rows are few for so many features; add --folds 5 or --holdout 0.2 to see those on new rows"
		s.notef("%s", s.Overfit)
	}
}

// noteRows says what is amiss with the rows, the holdout and the classes.
func (s *Summary) noteRows(p *plan.Plan) {
	if s.skipped.Count > 0 {
		s.notef("no rows to train on, and so no models, for %s", s.skipped)
	}
	s.noteHoldout(p)
	for _, f := range s.Evaluation {
		if untrained := s.untrainedClasses(p, &f); untrained.Count > 0 {
			s.notef("the holdout took every row of %s in %q, which no model can then predict; %s", untrained, f.Label, holdoutRemedy(p))
		} else if class, found := f.BarelyRecalled(); found && p.Settings.ClassWeight != model.Balanced && p.Settings.Threshold == "" {
			remedy := "--class-weight balanced"
			if f.Positive != nil {
				remedy = "--threshold"
				if *f.Positive != f.Classes[class] {
					remedy += ", with that class as --positive,"
				}
			}
			s.notef("the rare class %q of %q has a recall of %s on %s; %s trades accuracy for recall",
				f.Classes[class], f.Label, metrics.Percent(f.Recall[class]), f.On.Rows(), remedy)
		}
		// Chance moves a metric on unseen rows by a few points.
		if metric, target := p.Settings.Threshold.Parse(); !math.IsNaN(target) && f.Positive != nil && f.Rows > 0 {
			if got := map[string][]float64{"precision": f.Precision, "recall": f.Recall}[metric][slices.Index(f.Classes, *f.Positive)]; got < target-0.05 {
				s.notef("%q misses --threshold %s: its %s on %s is %s", f.Label, p.Settings.Threshold, metric, f.On.Rows(), metrics.Percent(got))
			}
		}
	}
	if p.Settings.Threshold != "" && p.Settings.Folds == 0 {
		s.notef("--threshold was placed on the training rows; add --folds 5 to place it for new ones")
	}
}

// noteHoldout speaks of a holdout that is empty, or far from the share that was asked for.
func (s *Summary) noteHoldout(p *plan.Plan) {
	asked, rows := p.Settings.Holdout, float64(s.Rows-s.Dropped)
	share := float64(s.HeldOut) / rows
	// Chance moves the share by a few deviations at most, and a small move does no harm.
	tolerated := max(asked/4, 4*math.Sqrt(asked*(1-asked)/rows))
	switch {
	case len(p.Columns.HoldoutWhere) > 0 && s.HeldOut == 0:
		s.notef("no row meets --holdout-where, so there is no accuracy; change it")
	case s.HeldOut > 0 && s.Classifiers > 0 && s.Accuracy == nil && s.skipped.Count > 0:
		s.notef("every held-out row is of a group without models, so there is no accuracy; --fallback covers those")
	case asked == 0 || s.Classifiers == 0 || p.Shard.Count > 1:
	case math.Abs(share-asked) > tolerated:
		s.notef("--holdout %v took %s of the rows; %s", asked, metrics.Percent(share), holdoutRemedy(p))
	case s.HeldOut == 0:
		s.notef("--holdout %v took no rows, so there is no accuracy; use --folds for so few", asked)
	}
}

func holdoutRemedy(p *plan.Plan) string {
	switch {
	case p.Settings.Holdout == 0:
		return "change --holdout-where"
	case p.Columns.ID != nil:
		return "rows with the same --id are held out together, so use one with more values"
	}
	return "rows with the same features are held out together, so name a column that tells them apart with --id"
}

// untrainedClasses names the classes of a label that only the holdout has.
func (s *Summary) untrainedClasses(p *plan.Plan, f *metrics.Metrics) (untrained finding.Names) {
	if f.On != model.OnHoldout {
		return untrained
	}
	label := p.LabelIndex(f.Label)
	for class, name := range f.Classes {
		if at := slices.Index(p.Columns.Labels[label].Values, name); at >= 0 && !s.trainedClasses[label][at] && f.Support[class] > 0 {
			untrained.Add(name)
		}
	}
	return untrained
}

// With fewer rows than this to choose by, the best of a sweep owes a few points of its accuracy to luck.
const minChoosingRows = 200

// noteModels says what the verdicts are worth, and which flags had no effect.
func (s *Summary) noteModels(p *plan.Plan) {
	settings := &p.Settings
	if len(s.constant) > 0 {
		terms := p.DenseTerms()
		s.notef("scaled as constant, since they vary only by rounding: %s", namesOf(s.constant, func(term int) string { return terms[term] }))
	}
	if len(s.outlying) > 0 {
		s.notef("there are extreme values, perhaps sentinels or typos, in %s; give a sentinel to --null", namesOf(s.outlying, p.Columns.FeatureName))
	}
	if s.underdetermined > 0 {
		s.notef("separable means little for %s with no more rows than weights", english.Plural(int(s.underdetermined), "model", ""))
	}
	if s.tooWide > 0 {
		s.notef("the solver was not run on %s, which may well be separable; there are too many features for it", english.Plural(int(s.tooWide), "likely-non-separable model", ""))
	}
	if s.Verdicts[model.LikelyNonSeparable] > s.tooWide && settings.Prove != model.ProveFull {
		s.noteUndecided(settings.Prove)
	}
	if settings.WarmStart && s.warmed == 0 && s.boundaries > 0 {
		s.notef("--warm-start has no model for these labels, classes and groups, so all started from scratch")
	}
	var evaluated int64
	for _, f := range s.Evaluation {
		evaluated += f.Rows
	}
	if settings.Swept() && p.On() != model.OnTraining && evaluated > 0 && evaluated < minChoosingRows*s.Classifiers {
		s.notef("the sweep's best was chosen on the same few %s, so its accuracy is too high; run evaluate on other rows", p.On().Rows())
	}
	if len(settings.Etas) > 1 && settings.Init == model.InitZero && !settings.WarmStart {
		s.notef("the --eta sweep cannot matter: from zero weights, --eta only rescales them")
	}
	if len(settings.Seeds) > 1 && settings.Init == model.InitZero && settings.Order == perceptron.Cyclic {
		s.notef("the --seed sweep cannot matter: --order cyclic with --init zero makes no random choice")
	}
}

// noteUndecided says why models are likely non-separable, and what it would take to decide them.
func (s *Summary) noteUndecided(prove model.Prove) {
	why, cost := "the solver ran out of budget", "under a second"
	if s.unsearched > 0 || prove == model.ProveOff {
		why = fmt.Sprintf("the solver was not run on %s, which may well be separable",
			english.Plural(int(cmp.Or(s.unsearched, s.Verdicts[model.LikelyNonSeparable])), "likely-non-separable model", ""))
	}
	if seconds := s.solverWork / solver.WorkPerSecond; seconds >= 1 {
		cost = "up to about " + (time.Duration(min(math.Round(seconds), 1e9)) * time.Second).String()
	}
	s.notef("%s; --prove full would take %s of one core", why, cost)
}

func namesOf(indices map[int]bool, name func(int) string) (names finding.Names) {
	for _, index := range slices.Sorted(maps.Keys(indices)) {
		names.Add(name(index))
	}
	return names
}
