package train

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/train/gate"
)

// Job is a request to train.
type Job struct {
	// The input is Files, or if that is nil what Inputs name.
	store.Inputs
	Files     []store.File
	Request   ingest.Request // as the flags give it; openInput adds what follows from Settings and Shard
	Settings  model.Settings
	Shard     model.Shard
	WarmStart string
	Gates     gate.Limits
	Force     bool
	// Dense holds every feature as dense, which changes no result.
	Dense bool

	// The models go to Stream, as an Arrow stream unless AsParquet is set, or if that is nil to the file Out.
	Out       string
	Stream    io.Writer
	AsParquet bool
	// BeforePublish, if set, takes the summary before Out is replaced. If it fails, the run does.
	BeforePublish func(*Summary) error
}

// Resolve applies the defaults that depend on other settings, and checks the job. The margins take their default if
// they are nil, and the epochs if early stopping is on.
func (j *Job) Resolve() error {
	s := &j.Settings
	defaults := model.DefaultSettings(s.Rule)
	if s.Multiclass == model.AutoMulticlass {
		s.Multiclass = defaults.Multiclass
	}
	if s.Margins == nil {
		s.Margins = defaults.Margins
	}
	if s.EarlyStop {
		s.Epochs, s.EarlyStop = defaults.Epochs, defaults.EarlyStop
	}
	s.Predictor = defaults.Predictor && !s.MaxMargin && !j.Gates.RequireSeparable
	if err := j.check(); err != nil {
		return finding.InvalidOptions.Errorf("%w", err)
	}
	return nil
}

func (j *Job) check() error {
	s := &j.Settings
	err := s.Validate()
	for _, condition := range slices.Concat(j.Request.Where, j.Request.HoldoutWhere) {
		err = cmp.Or(err, ingest.CheckCondition(condition))
	}
	isShare := func(x *float64) bool { return x == nil || *x >= 0 && *x <= 1 }
	switch {
	case err != nil:
		return err
	case !isShare(j.Gates.MinAccuracy) || !isShare(j.Gates.MaxRegression) || !isShare(j.Gates.Partial):
		return errors.New("--min-accuracy, --max-regression and --partial are shares, from 0 to 1")
	case s.Positive != nil && s.Multiclass == model.OneVsOne:
		return errors.New("--positive makes one model, so it cannot go with --multiclass ovo")
	case s.Holdout > 0 && len(j.Request.HoldoutWhere) > 0:
		return errors.New("choose the held-out rows with either --holdout or --holdout-where")
	case s.Fallback > 0 && len(j.Request.By) == 0:
		return errors.New("--fallback pools the groups of --by, so it needs --by")
	case s.Fallback > 0 && (s.PerFile || j.Shard.Count > 1 || j.Request.Disjoint):
		return errors.New("--fallback pools the groups of --by, so it needs them all in one run: not with --per-file, --shard or --disjoint")
	case len(j.Request.Text) > 0 && j.Request.Disjoint:
		return errors.New("--text learns its tokens from the rows, so --disjoint runs could not be merged: use --shard")
	case j.Stream != nil && j.needsPrevious():
		return errors.New("--max-regression and --partial need an --out file to compare with")
	case j.Gates.Partial != nil && len(j.Request.By) == 0 && !s.PerFile:
		return errors.New("--partial publishes some of the groups, so it needs --by or --per-file")
	}
	return nil
}
