package sched

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// sample is a group as some of its labels see it. Labels that are null in the same rows share one,
// and with it their scaling and their order, so no model depends on which others the run has.
// Rows count from the start of the group.
type sample struct {
	table  *dataset.Table
	group  dataset.Group
	file   dataset.Value
	key    uint64
	labels []int
	shared bool // other samples read the same stored rows

	stored            dataset.Matrix
	x                 dataset.Matrix // φ, with missing values filled
	weights           []float64
	training, holdout []int32
	fill              []float64
	digest            digest
	failure           string

	fits []*fit
}

// fit is one model on its way through the run.
type fit struct {
	*model.Model
	sample *sample
	label  int
	task   dataset.Task
	// previous is the accuracy of the model being replaced on the same rows, or NaN.
	previous float64
}

// samplesOf returns the samples of a group, not yet built. The file is zero for pooled input.
func (p *plan) samplesOf(table *dataset.Table, group dataset.Group, file store.File) []*sample {
	var samples []*sample
	for label, tasks := range p.tasks {
		if len(tasks) == 0 {
			continue
		}
		found := slices.IndexFunc(samples, func(s *sample) bool { return sameNulls(s.classes(s.labels[0]), s.classes(label)) })
		if found < 0 {
			found = len(samples)
			samples = append(samples, &sample{
				table: table, group: group, key: groupKey(file, group.Key),
				file:   dataset.Value{Text: file.Name, Null: !p.Settings.PerFile},
				stored: table.X.Slice(group.From, group.To),
			})
		}
		samples[found].labels = append(samples[found].labels, label)
	}
	for _, s := range samples {
		s.shared = len(samples) > 1
	}
	return samples
}

func (s *sample) classes(label int) []uint16 { return s.table.Labels[label][s.group.From:s.group.To] }

func (s *sample) dropped() int64 { return int64(s.stored.Rows - len(s.training) - len(s.holdout)) }

func sameNulls(a, b []uint16) bool {
	for i, class := range a {
		if (class == dataset.NoClass) != (b[i] == dataset.NoClass) {
			return false
		}
	}
	return true
}

// build chooses the sample's rows, makes its φ, and plans its models.
func (p *plan) build(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *sample) (err error) {
	// Another group's large integers give this one a Rest too, all of zeros.
	if !slices.ContainsFunc(s.stored.Residual, func(rest int16) bool { return rest != 0 }) {
		s.stored.Residual = nil
	}
	if s.table.Weights != nil {
		s.weights = s.table.Weights[s.group.From:s.group.To]
	}
	first, _ := slices.BinarySearch(s.table.Incomplete, int32(s.group.From))
	end, _ := slices.BinarySearch(s.table.Incomplete, int32(s.group.To))
	incomplete := s.table.Incomplete[first:end]
	dropped := incomplete
	if p.Settings.Missing == model.MissingMean {
		dropped = nil
	}
	if err := s.chooseRows(from, dropped); err != nil {
		return err
	}
	if p.Settings.Holdout > 0 {
		if err := p.holdOut(ctx, pool, from, s); err != nil {
			return err
		}
	}
	if err := s.digestRows(ctx, pool); err != nil {
		return err
	}

	s.x = s.stored
	if p.Settings.Missing == model.MissingMean {
		if err := s.fillMissing(from, incomplete); err != nil {
			return err
		}
	}
	if s.x, err = p.Settings.Basis.Expand(ctx, pool, from, s.x); err != nil {
		return err
	}
	if p.Settings.Basis != dataset.Linear {
		s.failure = p.findOverflow(s)
	}
	p.planFits(s)
	return nil
}

// chooseRows leaves out the rows with a null label or a weight of zero, and the given table rows.
func (s *sample) chooseRows(from dataset.Allocator, dropped []int32) (err error) {
	if s.training, err = dataset.Make[int32](from, s.stored.Rows); err != nil {
		return err
	}
	kept := 0
	for row, class := range s.classes(s.labels[0]) {
		if len(dropped) > 0 && int(dropped[0]) == s.group.From+row {
			dropped = dropped[1:]
		} else if class != dataset.NoClass && (s.weights == nil || s.weights[row] > 0) {
			s.training[kept] = int32(row)
			kept++
		}
	}
	s.training = s.training[:kept]
	return nil
}

func (s *sample) id(row int) []byte {
	if s.table.IDs == nil {
		return nil
	}
	return s.table.IDs.At(s.table.Position(s.group.From + row))
}

// planFits gives the sample a model for each task that it has training rows for, and each sweep.
func (p *plan) planFits(s *sample) {
	for _, label := range s.labels {
		column, classes := p.Columns.Labels[label], s.classes(label)
		counts := make([]int64, len(column.Values))
		for _, row := range s.training {
			counts[classes[row]]++
		}
		labelled := digestOf(s.digest[:], p.digests[label][:], dataset.Bytes(classes))
		for _, t := range p.tasks[label] {
			rows := int64(len(s.training))
			if t.negative != dataset.Rest {
				rows = counts[t.positive] + counts[t.negative]
			}
			if rows == 0 {
				continue
			}
			for _, sweep := range p.sweeps {
				f := p.newFit(s.file, s.group.Key, label, t, sweep)
				f.sample, f.task.Labels = s, classes
				f.Fill, f.Fingerprint = s.fill, fingerprint(labelled, t, sweep)
				f.Rows, f.Positives, f.Dropped = rows, counts[t.positive], s.dropped()
				s.fits = append(s.fits, f)
			}
		}
	}
}

func (p *plan) newFit(file dataset.Value, key []dataset.Value, label int, t task, sweep model.Sweep) *fit {
	column := &p.Columns.Labels[label]
	m := &model.Model{
		File: file, Key: key, Label: column.Name, Positive: column.Values[t.positive], Negative: t.named,
		Sweep: sweep, MarginBound: math.NaN(),
	}
	m.Name = p.Name(m)
	return &fit{Model: m, label: label, task: dataset.Task{Positive: t.positive, Negative: t.negative}, previous: math.NaN()}
}

// examples returns the fit's examples among the given rows of its sample.
func (f *fit) examples(from dataset.Allocator, rows []int32) ([]dataset.Example, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	examples, err := dataset.Make[dataset.Example](from, len(rows))
	if err != nil {
		return nil, err
	}
	return f.task.Append(examples[:0], rows, rows), nil
}

// witnessRows says where the given rows of the sample are in the input.
func (s *sample) witnessRows(rows []int64) []model.WitnessRow {
	var witness []model.WitnessRow
	for _, row := range rows {
		source, number := s.table.Origin(s.group.From + int(row))
		witness = append(witness, model.WitnessRow{File: source.Name, Row: number, ID: string(s.id(int(row)))})
	}
	return witness
}
