package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// profile is what a pass over the input finds in a feature column that KeepsZeros.
type profile struct {
	column *feature.Column
	levels *vocabulary // nil for a vector
	cached *cachedEntries
	// filled counts the entries of the selected rows, less the nulls and empty texts of a category.
	filled atomic.Int64
	// unfit is set once an automatic column has too many values, a vector too many non-zeros, or either a gap.
	unfit atomic.Bool
	// maxFilled is the count of non-zeros past which a vector is better held as dense.
	maxFilled int64
}

var errUnfit = errors.New("the column need not be read further")

// scan reads a span of the column into the given vocabulary.
func (p *profile) scan(ctx context.Context, mem dataset.Allocator, s span, file *opened, levels *vocabulary, selected rowMask) error {
	if p.unfit.Load() {
		return nil
	}
	err := eachEntries(ctx, s, file, p.column, levels, selected, func(e *entries) error {
		if filled := p.filled.Add(levels.countFilled(e, selected.from(e.position))); p.unfit.Load() || levels == nil && filled > p.maxFilled {
			return errUnfit
		}
		if p.cached == nil {
			return nil
		}
		return p.cached.add(mem, p.column, e)
	})
	return p.tolerate(err)
}

// tolerate marks the column as unfit if that is all that an error means.
func (p *profile) tolerate(err error) error {
	optional := p.levels != nil && p.column.Automatic
	canBeDense := p.levels == nil && p.column.Length <= feature.MaxDenseFeatures
	if errors.Is(err, errUnfit) || optional && errors.As(err, new(limitError)) || (optional || canBeDense) && errors.Is(err, errMissingValue) {
		p.unfit.Store(true)
		return nil
	}
	return err
}

// countFilled counts entries for profile.filled. The vocabulary may be nil if they are ragged.
func (v *vocabulary) countFilled(e *entries, selected rowMask) (count int64) {
	if e.starts != nil {
		for row := range e.rows {
			if selected.has(row) {
				count += e.starts[row+1] - e.starts[row]
			}
		}
		return count
	}
	v.mu.RLock()
	null := v.null
	empty, hasEmpty := v.values.find(nil)
	v.mu.RUnlock()
	if !hasEmpty {
		empty = null
		if null == nullCode {
			return int64(selected.count(e.rows))
		}
	}
	for row, code := range e.codes {
		if code != null && code != empty && selected.has(row) {
			count++
		}
	}
	return count
}

// profiling finds the classes of labels and the levels of features.
type profiling struct {
	*Input
	classes  []*vocabulary // for each label; nil if its classes are known
	profiles []*profile
	rows     atomic.Int64 // that --where selects
}

func (in *Input) newProfiling(featureLimit int) *profiling {
	c, rows := &in.Columns, in.Rows()
	p := &profiling{Input: in, classes: make([]*vocabulary, len(c.Labels))}
	for i := range c.Labels {
		if c.Labels[i].Values == nil {
			p.classes[i] = newVocabulary(&c.Labels[i], labelClasses, MaxClasses)
		}
	}
	for i := range c.Features {
		found := &profile{column: &c.Features[i]}
		switch column := found.column; {
		case isCandidate(column):
			found.levels = newVocabulary(column, featureLevels, maxAutomaticLevels+1) // one may be the empty text
		case column.HasLevels():
			found.levels = newVocabulary(column, featureLevels, featureLimit)
		case column.Form != feature.SparseVector:
			continue
		case column.Length <= feature.MaxDenseFeatures:
			found.maxFilled = rows * int64(column.Length) / cellsPerEntry
		default:
			found.maxFilled = rows * int64(column.Length)
		}
		p.profiles = append(p.profiles, found)
	}
	return p
}

// readPooled caches every row's codes for Load.
func (p *profiling) readPooled(ctx context.Context, pool *work.Pool, mem dataset.Allocator) (err error) {
	e := *p.pooled
	p.rows.Store(int64(e.selected.count(e.positions)))
	if p.cachedLabels, err = scanAll[uint16](ctx, pool, mem, e, p.classes); err != nil {
		return err
	}
	if p.scratch != nil {
		mem = p.scratch
	}
	p.cachedEntries = map[string]*cachedEntries{}
	for _, found := range p.profiles {
		found.cached = new(cachedEntries)
		p.cachedEntries[found.column.Name] = found.cached
		if !isRagged(found.column) {
			if found.cached.codes, err = dataset.Make[uint32](mem, e.positions); err != nil {
				return err
			}
		}
	}
	return eachColumn(ctx, pool, e.spans, len(p.profiles), func(s span, file *opened, i int) error {
		return p.profiles[i].scan(ctx, mem, s, file, p.profiles[i].levels, e.selected)
	})
}

// readFile keeps no rows. A file that fails adds no classes or levels.
func (p *profiling) readFile(ctx context.Context, e extent) error {
	shared := slices.Clone(p.classes)
	for _, found := range p.profiles {
		shared = append(shared, found.levels)
	}
	own := make([]*vocabulary, len(shared))
	for i, v := range shared {
		if v != nil {
			own[i] = newVocabulary(v.column, v.purpose, v.limit)
		}
	}
	err := eachColumn(ctx, nil, e.spans, len(own), func(s span, file *opened, i int) error {
		switch feature := i - len(p.classes); {
		case feature >= 0:
			return p.profiles[feature].scan(ctx, nil, s, file, own[i], e.selected)
		case own[i] != nil:
			return scan[uint16](ctx, s, file, own[i], e.selected, nil)
		}
		return nil
	})
	if err == nil {
		p.rows.Add(int64(e.selected.count(e.positions)))
	}
	for i := 0; i < len(own) && err == nil; i++ {
		if own[i] != nil {
			err = shared[i].merge(own[i])
		}
		if feature := i - len(p.classes); feature >= 0 {
			err = p.profiles[feature].tolerate(err)
		}
	}
	return err
}

// read sets the Values of the columns.
func (p *profiling) read(ctx context.Context, pool *work.Pool, mem dataset.Allocator) (err error) {
	if p.perFile {
		err = p.eachExtent(ctx, pool, func(_ *work.Pool, e extent) error { return p.readFile(ctx, e) })
	} else {
		err = p.readPooled(ctx, pool, mem)
	}
	if err != nil {
		return err
	}
	if p.rows.Load() == 0 {
		return p.where.errNoRows()
	}
	return each(ctx, pool, len(p.classes)+len(p.profiles), func(i int) error {
		if i < len(p.classes) {
			return p.sortClasses(ctx, i)
		}
		return p.profiles[i-len(p.classes)].sortValues(ctx, pool)
	})
}

func (p *profiling) sortClasses(ctx context.Context, i int) error {
	if p.classes[i] == nil {
		return nil
	}
	recoded, err := p.classes[i].sortValues(ctx)
	if err != nil {
		return err
	}
	if p.cachedLabels != nil && !slices.IsSorted(recoded) {
		recode(p.cachedLabels[i], recoded)
	}
	return checkClasses(p.classes[i], p.rows.Load())
}

func (p *profile) sortValues(ctx context.Context, pool *work.Pool) error {
	if p.levels == nil || p.unfit.Load() {
		return nil
	}
	p.levels.values.dropIndex()
	recoded, err := p.levels.sortValues(ctx)
	if err != nil || p.cached == nil {
		return err
	}
	return pool.Each(ctx, len(p.cached.chunks), func(_ context.Context, i int) error {
		recode(p.cached.chunks[i].codes, recoded)
		return nil
	})
}

// evaluation leaves out the automatic columns that do not suit, and warns of doubtful ones that were named.
// It returns the count of entries of each column that KeepsZeros, by name.
func (p *profiling) evaluation(ctx context.Context, pool *work.Pool) (map[string]int64, error) {
	for _, classes := range p.classes {
		p.Warnings = append(p.Warnings, warnOfNA(classes)...)
	}
	reasons, filled := map[string]*feature.Ignored{}, map[string]int64{}
	for _, found := range p.profiles {
		name := found.column.Name
		reason, err := p.screenColumn(ctx, pool, found)
		if err != nil {
			return nil, err
		}
		reasons[name], filled[name] = reason, found.filled.Load()
	}
	p.leaveOut(reasons)
	return filled, nil
}

func (p *profiling) screenColumn(ctx context.Context, pool *work.Pool, found *profile) (*feature.Ignored, error) {
	column, filled := found.column, found.filled.Load()
	switch {
	case found.levels == nil:
		if found.unfit.Load() || column.Length <= feature.MaxDenseFeatures && filled*cellsPerEntry > p.rows.Load()*int64(column.Length) {
			column.Form = ""
		}
	case found.unfit.Load() && column.Form == feature.Map:
		return leftOut(column.Name, "a map with a missing value or too many keys", "name it in --features to see which"), nil
	case found.unfit.Load():
		return tooManyLevels(column.Name), nil
	case isCandidate(column):
		reason := screenText(column, filled)
		for i := 0; i < len(p.Columns.Labels) && reason == nil; i++ {
			if same, err := p.renamesLabel(ctx, pool, column, i); err != nil {
				return nil, err
			} else if same {
				reason = leftOut(column.Name, fmt.Sprintf("the label %q under another name", p.Columns.Labels[i].Name), useCategorical)
			}
		}
		if reason == nil {
			p.Warnings = append(p.Warnings, warnOfVariants(column)...)
		}
		return reason, nil
	case len(column.Values) == 0 && column.Automatic:
		return &feature.Ignored{Name: column.Name, Why: "all null or empty"}, nil
	case len(column.Values) == 0:
		return nil, fmt.Errorf("the column %q is null in every row, or empty, so it has no values to make features of", column.Name)
	case p.plainText[column.Name] && len(column.Values) > fewLevels && mostlyMatch(column.Values, amountPattern):
		return nil, fmt.Errorf("the column %q holds numbers stored as text: store them as numbers, or name it in --categorical if they are codes", column.Name)
	case !isRagged(column):
		p.Warnings = append(p.Warnings, warnOfVariants(column)...)
		if warning := warnOfCategory(column, filled); warning != "" {
			p.Warnings = append(p.Warnings, warning)
		}
	}
	return nil, nil
}
