package main

import (
	"math"
	"strconv"
	"strings"
	"time"

	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/train"
)

const (
	trainAbout = `Trains classifiers on Parquet, Arrow or CSV data, audits each, and writes them to one Parquet file.
An INPUT is a file, a folder, a glob, an s3:// URL, or - for standard input.`

	trainExamples = `  # Metrics on unseen rows, and probabilities for predict
  plabatch train examples/churn.csv --label Churn --id CustomerID --folds 5

  # A classifier for each store
  plabatch train sales/ --label churned --by store --id customer --out models.parquet

  # Linear probes of one embedding for many labels, evaluated on a fifth of the rows
  plabatch train embeddings.parquet --features embedding --label 'is_*' --holdout 0.2

  # Every night: keep yesterday's models unless today's are as good
  plabatch train sales/ --label churned --id customer --holdout 0.2 --max-regression 0.05 --quiet

Exit codes: 0 done, 1 error, 2 usage, 3 a gate failed, 4 some models failed, 75 another run holds
--out, 130 interrupted. --out is replaced only on 0. On 3 and 4 the results go to <out>.rejected.`
)

var trainSections = []section{
	{"Most jobs need only these", "label features exclude text id by folds holdout threshold out"},
	{"Reading rows", "categorical where holdout-where missing null encoding per-file"},
	{"Classes, weights and groups", "positive classes multiclass class-weight weight fallback"},
	{"Learning", "basis units rule epochs patience order init warm-start seed eta margin scale"},
	{"Proofs", "prove max-margin"},
	{"Unattended runs", "max-regression min-accuracy require partial force timeout metrics"},
	{"Resources", "workers memory kernel shard disjoint"},
	{"Printing", "dry-run json quiet"},
}

// trainFlags is train's command line.
type trainFlags struct {
	job                 train.Job
	resources           *resourceSettings
	timeout             time.Duration
	metrics             string
	dryRun, json, quiet bool

	// These reach the job only if they are given.
	positive, require, shard            string
	minAccuracy, maxRegression, partial float64
}

func parseTrain(c console, args []string) (*trainFlags, error) {
	t := &trainFlags{job: train.Job{Settings: model.DefaultSettings(perceptron.Averaged)}}
	flags := newFlags("train INPUT... [flags]", trainAbout, trainExamples)
	flags.sections = trainSections
	t.defineDataFlags(flags)
	t.defineLearningFlags(flags)
	t.defineRunFlags(flags)
	var err error
	if t.job.Paths, err = flags.parse(c, args, 1, many); err != nil {
		return nil, err
	}
	if err := t.applyGiven(flags); err != nil {
		return nil, err
	}
	if t.job.Out == "-" {
		t.job.Stream = c.out
	}
	return t, t.validate()
}

// defineDataFlags defines the flags that say which columns and rows are used, and as what.
func (t *trainFlags) defineDataFlags(flags flagSet) {
	request, s := &t.job.Request, &t.job.Settings
	flags.StringSliceVar(&request.Labels, "label", []string{"label"}, "predict `COL,...`; globs are allowed")
	flags.StringSliceVar(&request.Features, "features", nil, "learn from `COL,...` (default: all numbers, vectors, maps and categories)")
	flags.StringSliceVar(&request.Exclude, "exclude", nil, "do not learn from `COL,...`")
	flags.StringSliceVar(&request.Categorical, "categorical", nil, "make one-hot features of `COL,...`; a list becomes a bag of values")
	flags.StringSliceVar(&request.Text, "text", nil, "use the words of the free text in `COL,...`, as TF-IDF")
	flags.StringSliceVar(&request.Null, "null", nil, "more spellings `TEXT,...` of a missing value, or sentinels as in --null=-999")
	flags.encodingFlag(&t.job.Inputs)
	flags.StringVar(&request.ID, "id", "", "`COL` names each row or subject; its rows share a fold, and predict copies it")
	flags.StringArrayVar(&request.Where, "where", nil, "keep the rows that meet `'COL OP VALUE'`, where OP is = != < <= > or >=; repeats must all hold")
	flags.StringSliceVar(&request.By, "by", nil, "train a classifier for each group of `COL,...`")
	flags.IntVar(&s.Fallback, "fallback", 0, "one pooled classifier serves unseen groups, and those with under `N` training rows")
	flags.BoolVar(&s.PerFile, "per-file", false, "train a classifier for each file")
	flags.StringVar(&t.positive, "positive", "", "the positive class `VALUE` (default: the greater of two)")
	flags.StringSliceVar(&request.Classes, "classes", nil, "fix the classes `V,...` (default: those in the input)")
	flags.choice((*string)(&s.Multiclass), "multiclass", "a model for each class, or for each pair: `auto|ovr|ovo`; auto is pairs for up to 30 classes with --rule averaged")
	flags.choice((*string)(&s.Missing), "missing", "the `POLICY` for null, NaN and infinite features: mean, flag (mean, with a 0/1 feature), drop or error")
	flags.StringVar(&request.Weight, "weight", "", "scale each row's updates by `COL`")
	flags.choice((*string)(&s.ClassWeight), "class-weight", "scale updates by the rarity of the class: `balanced|none`")

}

// defineLearningFlags defines the flags that say how models are trained, evaluated and proved.
func (t *trainFlags) defineLearningFlags(flags flagSet) {
	job, request, s := &t.job, &t.job.Request, &t.job.Settings
	flags.choice((*string)(&s.Rule), "rule", "which `WEIGHTS` to keep if training does not converge: averaged, pocket or classic")
	flags.IntVar(&s.Epochs, "epochs", s.Epochs, "the most passes over the rows; unless it is given, --rule averaged stops once they no longer help")
	flags.IntVar(&s.Patience, "patience", 0, "stop after `N` epochs with no new low in mistakes")
	flags.choice((*string)(&s.Order), "order", "the `ORDER` of the rows: shuffle, cyclic or random")
	flags.choice((*string)(&s.Init), "init", "the first weights: `zero|random`")
	flags.StringVar(&job.WarmStart, "warm-start", "", "start from the weights in `MODELS`")
	flags.Int64SliceVar(&s.Seeds, "seed", s.Seeds, "seeds `N,...`; a list sweeps")
	flags.Float64SliceVar(&s.Etas, "eta", s.Etas, "learning rates `X,...`; a list sweeps")
	flags.Float64SliceVar(&s.Margins, "margin", s.Margins, "also update on rows scoring under X·eta·mean‖z‖², for `X,...`; a list sweeps")
	flags.Lookup("epochs").DefValue = "25 with --rule averaged, or else 50"
	flags.Lookup("eta").DefValue = "[1]"
	flags.Lookup("margin").DefValue = "[1] with --rule averaged, or else [0]"
	flags.choice((*string)(&s.Scale), "scale", "scale the features for training: `standard|none`")
	flags.choice((*string)(&s.Basis), "basis", "`NAME`: linear, spline (a curve for each number), poly2 or poly3 (products), or relu (random units)")
	flags.IntVar(&s.Units, "units", feature.DefaultUnits, "--basis relu adds `N` units")
	flags.Float64Var(&s.Holdout, "holdout", 0, "evaluate on this `FRACTION` of the rows, and do not train on them")
	flags.StringArrayVar(&request.HoldoutWhere, "holdout-where", nil, "keep the rows that meet `'COL OP VALUE'` out of training, in place of --holdout; repeats must all hold")
	flags.IntVar(&s.Folds, "folds", 0, "evaluate by cross-validation on `K` folds, and give predict probabilities")
	flags.choice((*string)(&s.Threshold), "threshold", "with two classes, set the decision threshold for a `GOAL`: accuracy, balanced, f1, precision=P or recall=R; best with --folds")
	flags.choice((*string)(&s.Prove), "prove", "decide separability within a budget, without one, or not at all: `auto|full|off`")
	flags.BoolVar(&s.MaxMargin, "max-margin", false, "move each separable model to the widest-margin plane")

}

// defineRunFlags defines the flags that say where the models go, on what conditions, and what the run may use.
func (t *trainFlags) defineRunFlags(flags flagSet) {
	job, request := &t.job, &t.job.Request
	flags.StringVar(&job.Out, "out", "models.parquet", "the models `FILE`; - writes an Arrow stream")
	flags.StringVar(&t.require, "require", "", "gate: every model must be `separable`")
	flags.Float64Var(&t.minAccuracy, "min-accuracy", 0, "gate: each label's accuracy must be at least `X`, from 0 to 1")
	flags.Float64Var(&t.maxRegression, "max-regression", 0, "gate: no accuracy, balanced accuracy or AUC may be over `X` below that of the models being replaced")
	flags.Float64Var(&t.partial, "partial", 0, "up to this `SHARE` of the groups may fail a gate, and keep their earlier classifiers")
	flags.BoolVar(&job.Force, "force", false, "train everything again, and accept changes in the data and in automatic choices")
	flags.StringVar(&t.shard, "shard", "", "train share `I/N` of the models; I counts from 0")
	flags.BoolVar(&request.Disjoint, "disjoint", false, "other runs train the other groups, for merge --disjoint, so choose no feature by the rows")
	t.resources = resourceFlags(flags)
	flags.choice(&t.resources.kernel, "kernel", "the vector code's `NAME`: auto, avx512, avx2, neon, vek or go")
	flags.DurationVar(&t.timeout, "timeout", 0, "give up after `D`, such as 90m; the next run resumes")
	flags.StringVar(&t.metrics, "metrics", "", "write Prometheus metrics to `FILE`")
	flags.BoolVar(&t.dryRun, "dry-run", false, "print the columns' roles and the models planned, and write nothing")
	flags.BoolVar(&t.json, "json", false, "print the summary as JSON on standard output")
	flags.BoolVar(&t.quiet, "quiet", false, "print nothing but errors")

}

// applyGiven handles the flags for which it matters whether they were given at all.
func (t *trainFlags) applyGiven(flags flagSet) (err error) {
	job := &t.job
	// An empty value is usually a shell variable that was never set.
	for _, name := range []string{"label", "features", "by", "id", "weight", "classes", "threshold", "warm-start", "out", "metrics"} {
		if value := flags.Lookup(name).Value.String(); flags.Changed(name) && (value == "" || value == "[]") {
			return usagef("--%s cannot be empty", name)
		}
	}
	if !flags.Changed("units") && job.Settings.Basis != feature.ReLU {
		job.Settings.Units = 0
	}
	if job.Settings.EarlyStop = !flags.Changed("epochs"); !flags.Changed("margin") {
		job.Settings.Margins = nil
	}
	if flags.Changed("positive") {
		job.Settings.Positive = &t.positive
	}
	if flags.Changed("min-accuracy") {
		job.Gates.MinAccuracy = &t.minAccuracy
	}
	if flags.Changed("max-regression") {
		job.Gates.MaxRegression = &t.maxRegression
	}
	if flags.Changed("partial") {
		job.Gates.Partial = &t.partial
	}
	if flags.Changed("shard") {
		if job.Shard, err = parseShard(t.shard); err != nil {
			return err
		}
	}
	if flags.Changed("require") {
		if t.require != string(model.Separable) {
			return usagef("--require is %q, but can only be separable", t.require)
		}
		job.Gates.RequireSeparable = true
		if !flags.Changed("prove") { // the gate must not fail for want of a search
			job.Settings.Prove = model.ProveFull
		}
	}
	return nil
}

func (t *trainFlags) validate() error {
	switch err := t.job.Resolve(); {
	case err != nil:
		return usagef("%w", err)
	case t.metrics == "-" || t.metrics == t.job.Out:
		return usagef("--metrics needs a file of its own")
	case t.timeout < 0:
		return usagef("--timeout cannot be negative")
	case t.job.Stream != nil && !t.dryRun && (t.json || isTerminal(t.job.Stream)):
		return errStreamNeedsOutput
	}
	return checkParquetName(t.job.Out)
}

func parseShard(text string) (model.Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, badIndex := strconv.ParseUint(first, 10, 64)
	count, badCount := strconv.ParseUint(second, 10, 64)
	if badIndex != nil || badCount != nil || index >= count || count > math.MaxUint16 {
		return model.Shard{}, usagef("--shard is %q, but must be I/N with I from 0 to N-1 and N at most %d", text, math.MaxUint16)
	}
	return model.Shard{Index: int(index), Count: int(count)}, nil
}
