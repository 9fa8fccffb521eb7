package plabatch

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/kernel"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/train"
)

// Options are the flags of the train command, under the same names. A zero field takes the flag's default.
type Options struct {
	// The columns' roles. Labels defaults to the column "label", and Features to every column that suits.
	Labels, Features, Exclude, Categorical, Text, By []string
	ID, Weight                                       string
	// Where keeps the rows that meet every condition, such as "age >= 18". HoldoutWhere holds them out.
	Where, HoldoutWhere []string
	Classes, Null       []string
	Positive            *string

	Missing     string // mean, flag, drop or error
	Multiclass  string // auto, ovr or ovo
	ClassWeight string // none or balanced
	Threshold   string // accuracy, balanced, f1, precision=P or recall=R
	Rule        string // averaged, pocket or classic
	Order       string // shuffle, cyclic or random
	Scale       string // standard or none
	Basis       string // linear, spline, poly2, poly3 or relu
	Prove       string // auto, full or off

	Epochs, Units, Folds, Fallback int
	Holdout                        float64
	MaxMargin                      bool
	// Several values make a sweep, of which the best predicts.
	Seeds   []int64
	Margins []float64

	// Workers defaults to GOMAXPROCS. Past Memory bytes the rows spill to a temporary file. Neither changes a model.
	Workers int
	Memory  int64
}

// Summary describes a training run. Its JSON is that of the train command.
type Summary = train.Summary

// Train trains and audits a classifier for each label of each group. It holds all the records until it returns.
// With ErrFailedModel it still returns the summary.
func Train(ctx context.Context, rows array.RecordReader, o Options) (*Models, *Summary, error) {
	var content bytes.Buffer
	job := o.job(&content)
	if err := job.Resolve(); err != nil {
		return nil, nil, err
	} else if o.Workers < 0 || o.Memory < 0 {
		return nil, nil, finding.InvalidOptions.Errorf("the workers and the memory cannot be negative")
	}
	input, release, err := readAll(rows)
	defer release()
	if err != nil {
		return nil, nil, err
	}
	job.Files = input
	res := sched.Resources{
		Pool: work.NewPool(cmp.Or(o.Workers, runtime.GOMAXPROCS(0))), Kernel: kernel.Available()[0],
		Memory: arena.NewMemory(cmp.Or(o.Memory, arena.AllowedMemory()/2)), Progress: new(sched.Progress),
	}
	defer res.Memory.Close()
	summary, err := train.Run(ctx, res, job)
	if err != nil {
		return nil, nil, err
	} else if failed := summary.Failed.First; len(failed) > 0 {
		return nil, summary, finding.FailedModel.Errorf("%s: %s", failed[0].Model, failed[0].Reason)
	}
	models, err := parse(ctx, content.Bytes())
	return models, summary, err
}

func (o *Options) job(to io.Writer) train.Job {
	s := model.DefaultSettings(perceptron.Averaged)
	override(&s.Missing, o.Missing)
	override(&s.Multiclass, o.Multiclass)
	override(&s.ClassWeight, o.ClassWeight)
	override(&s.Threshold, o.Threshold)
	override(&s.Rule, o.Rule)
	override(&s.Order, o.Order)
	override(&s.Scale, o.Scale)
	override(&s.Basis, o.Basis)
	override(&s.Prove, o.Prove)
	s.Epochs, s.EarlyStop, s.Margins = o.Epochs, o.Epochs == 0, o.Margins
	s.Positive, s.Folds, s.Fallback, s.Holdout, s.MaxMargin = o.Positive, o.Folds, o.Fallback, o.Holdout, o.MaxMargin
	if s.Units = o.Units; s.Basis == feature.ReLU {
		s.Units = cmp.Or(o.Units, feature.DefaultUnits)
	}
	if o.Seeds != nil {
		s.Seeds = o.Seeds
	}
	return train.Job{Settings: s, Stream: to, AsParquet: true, Request: ingest.Request{
		Labels: o.Labels, Features: o.Features, Exclude: o.Exclude, Categorical: o.Categorical, By: o.By, ID: o.ID, Weight: o.Weight,
		Where: o.Where, HoldoutWhere: o.HoldoutWhere, Classes: o.Classes, Text: o.Text, Null: o.Null,
	}}
}

func override[T ~string](setting *T, option string) { *setting = cmp.Or(T(option), *setting) }
