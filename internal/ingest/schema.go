package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// InferSchema settles the roles, types, classes and levels of the whole input. Unless r.PerFile is set,
// it caches the columns that it read, in mem and r.Scratch, for Load.
func InferSchema(ctx context.Context, pool *work.Pool, mem dataset.Allocator, files []store.File, r Request) (*Input, error) {
	in, err := newInput(ctx, pool, files, r, nil)
	if err != nil {
		return nil, err
	}
	if err := in.applyConditions(r); err != nil {
		return nil, err
	}
	if err := in.chooseColumns(ctx, r); err != nil {
		return nil, err
	}
	if r.Disjoint {
		in.dropChoicesByRows()
	}
	if err := in.dropNumericIDs(ctx, pool, r.Disjoint); err != nil {
		return nil, err
	}
	limit := feature.MaxDenseFeatures
	if r.Sparse {
		limit = feature.MaxFeatures
	}
	if dense, _ := in.Columns.Widths(); dense > limit {
		return nil, errTooWide(dense, limit)
	}
	if !in.perFile {
		e, err := in.extentOf(ctx, pool, mem, in.sources)
		in.pooled = &e
		if err != nil {
			return nil, err
		}
	}
	if err := in.dropByFirstRows(ctx, pool); err != nil {
		return nil, err
	}
	p := in.newProfiling(limit)
	if err := p.read(ctx, pool, mem); err != nil {
		return nil, err
	}
	filled, err := p.evaluation(ctx, pool)
	if err == nil && r.FlagMissing {
		err = in.addMissingFlags(ctx, pool, r.Disjoint)
	}
	if err != nil {
		return nil, err
	}
	if r.Disjoint {
		in.addNullLevels()
	}
	arrangeFeatures(in.Columns.Features, filled, p.rows.Load(), r.Sparse)
	if len(in.Columns.Features) == 0 {
		return nil, errNoFeatures(in.Columns.Ignored)
	}
	if name, found := in.Columns.RepeatedFeature(); found {
		return nil, fmt.Errorf("two features would have the name %q: rename one of the columns, or leave it out with --exclude", name)
	}
	in.learnCSV()
	return in, in.prepare()
}

// applyConditions binds the request's conditions to the files.
func (in *Input) applyConditions(r Request) error {
	usable, err := in.usable()
	if err != nil {
		return err
	}
	where, err := parseConditions("--where", r.Where, usable)
	if err != nil {
		return err
	}
	holdoutWhere, err := parseConditions("--holdout-where", r.HoldoutWhere, usable)
	if err != nil {
		return err
	}
	return in.bindFilters(where, holdoutWhere)
}

// chooseColumns settles what the files' schemas can: roles, types and the lengths of vectors.
func (in *Input) chooseColumns(ctx context.Context, r Request) error {
	usable, err := in.usable()
	if err != nil {
		return err
	}
	reference, err := in.chooseRoles(usable, r)
	if err != nil {
		return err
	}
	c := &in.Columns
	c.Where, c.HoldoutWhere = in.where.conditions, in.holdoutWhere.conditions
	in.leaveOutHoldoutColumns(reference, r)
	if err := in.inferTypes(ctx, reference); err != nil {
		return err
	}
	c.Labels, err = splitLabelLists(c.Labels)
	for i := 0; i < len(c.Labels) && len(r.Classes) > 0 && err == nil; i++ {
		err = fixClasses(ctx, &c.Labels[i], r.Classes)
	}
	return err
}

// leaveOutHoldoutColumns keeps a column of --holdout-where from being a feature, unless it is named as one. Training sees
// none of the values that it has in the holdout.
func (in *Input) leaveOutHoldoutColumns(reference *source, r Request) {
	named := (&roles{source: reference}).named(slices.Concat(r.Features, r.Categorical))
	reasons := map[string]*feature.Ignored{}
	for _, condition := range in.Columns.HoldoutWhere {
		for name := range (&roles{source: reference}).named([]string{condition.Column}) {
			if !named[name] {
				reasons[name] = leftOut(name, feature.PicksHoldout, "name it in --features to use it anyway")
			}
		}
	}
	in.leaveOut(reasons)
}

// Reopen binds files by name to the columns of a models file. Of r, only PerFile, Keep and Keys count.
func Reopen(ctx context.Context, pool *work.Pool, _ dataset.Allocator, files []store.File, columns feature.Columns, r Request) (*Input, error) {
	r.skipEmptyRows = columns.CSV == nil // models files before version 3 number the rows without them
	r.conditions = slices.Concat(columns.Where, columns.HoldoutWhere)
	in, err := newInput(ctx, pool, files, r, &columns)
	if err != nil {
		return nil, err
	}
	in.Columns = columns
	if err := in.bindFilters(columns.Where, columns.HoldoutWhere); err != nil {
		return nil, err
	}
	if err := in.bindColumns(r.Keys); err != nil {
		return nil, err
	}
	// These are training's own rows, so a key without a model is a small group's or another shard's, and no respelling.
	for _, m := range in.keyMatchers {
		m.exact = in.trainedOnCSV
	}
	if _, err := in.usable(); err != nil {
		return nil, err
	}
	return in, nil
}

// eachExtent calls do with the rows of all files if they are pooled. Otherwise it does so for each file,
// concurrently, and marks those that are bad.
func (in *Input) eachExtent(ctx context.Context, pool *work.Pool, do func(pool *work.Pool, e extent) error) error {
	if !in.perFile {
		return do(pool, *in.pooled)
	}
	err := each(ctx, ioPool(pool, in.Files), len(in.sources), func(i int) error {
		if !in.sources[i].usable() {
			return nil
		}
		e, err := in.extentOf(ctx, nil, dataset.Heap{}, in.sources[i:i+1])
		if err == nil {
			err = do(nil, e)
		}
		return in.sources[i].fail(err)
	})
	if err == nil {
		_, err = in.usable()
	}
	return err
}

// tolerate returns an error that was met in a file, unless the run can go on without that file.
func (in *Input) tolerate(s *source, err error) error {
	if err = s.fail(err); err == nil && s.err != nil {
		_, err = in.usable()
	}
	return err
}

const (
	// cellsPerEntry is about how many dense cells cost the trainer as much as one sparse entry.
	cellsPerEntry = 8
	// minSparseWidth is how many features a sparse part must take from the dense one to repay its slower loops.
	minSparseWidth = 32
)

// arrangeFeatures moves the columns that are cheaper as sparse to the end, given their counts of entries.
// It marks them as Sparse if that is allowed, so the order of the features is the same either way.
func arrangeFeatures(features []feature.Column, filled map[string]int64, rows int64, allowSparse bool) {
	var dense, sparse []feature.Column
	sparseWidth := 0
	for _, column := range features {
		entries := filled[column.Name]
		if !isRagged(&column) {
			entries = rows
		}
		if width := column.Width(); column.KeepsZeros() && (width > feature.MaxDenseFeatures || rows*int64(width) >= cellsPerEntry*entries) {
			column.Sparse = allowSparse
			sparse, sparseWidth = append(sparse, column), sparseWidth+width
		} else {
			dense = append(dense, column)
		}
	}
	if sparseWidth > minSparseWidth {
		copy(features, append(dense, sparse...))
	}
}

// prepare checks that the columns describe a matrix, and makes what reading it needs.
func (in *Input) prepare() error {
	c := &in.Columns
	var consistent bool
	in.flags, consistent = missingFlags(c.Features)
	first := in.firstSparse()
	for i, column := range c.Features {
		consistent = consistent && column.Sparse == (i >= first) && isConsistent(column)
	}
	if !consistent || slices.ContainsFunc(c.Labels, func(label feature.Column) bool {
		isElement := label.Form == feature.ListElement && label.Element >= 0 && label.Element < label.Length && len(label.Values) == 2
		return label.Nulls != "" || label.Form != "" && !isElement
	}) {
		return errors.New("the models file is damaged: its columns contradict each other")
	}
	switch dense, sparse := c.Widths(); {
	case dense+sparse == 0:
		return errNoFeatures(nil)
	case dense > feature.MaxDenseFeatures:
		return errTooWide(dense, feature.MaxDenseFeatures)
	case dense+sparse > feature.MaxFeatures:
		return errTooWide(dense+sparse, feature.MaxFeatures)
	}
	in.closeVocabularies()
	for _, s := range in.sources {
		s.isFloat32 = s.usable() && !slices.ContainsFunc(c.Features, func(column feature.Column) bool {
			found := s.matches(column.Name)
			return !column.Categorical && column.Form != feature.MissingFlag && found != nil && !s.field(found[0]).Type.IsFloat32()
		})
	}
	return nil
}

// isConsistent reports whether a feature column from a models file is one that InferSchema could have made.
func isConsistent(c feature.Column) bool {
	if c.Sparse && !c.KeepsZeros() || c.Nulls != "" && (!c.Categorical || c.Form != "") {
		return false
	}
	switch c.Form {
	case "":
		return true
	case feature.Bag:
		return c.Categorical
	case feature.Map, feature.MissingFlag:
		return !c.Categorical && c.Length == 0
	case feature.SparseVector:
		return !c.Categorical && c.Length > 0
	default:
		return false
	}
}

func errTooWide(width, limit int) error {
	return fmt.Errorf("there are %d features, which is more than %s", width, featureLimit(limit))
}

// featureLimit describes a limit on the count of features.
func featureLimit(limit int) string {
	if limit == feature.MaxDenseFeatures {
		return fmt.Sprintf("the limit of %d dense features (vectors are dense, and with a --basis or --init random every column is)", limit)
	}
	return fmt.Sprintf("the limit of %d features", limit)
}

// errNoFeatures names the columns that a user may have taken for features.
func errNoFeatures(ignored []feature.Ignored) error {
	const most = 5
	text := "there are no features: no other column holds numbers, booleans, vectors or categories"
	notable := slices.DeleteFunc(slices.Clone(ignored), func(column feature.Ignored) bool { return column.Remedy == "" })
	for _, column := range notable[:min(most, len(notable))] {
		text += fmt.Sprintf("; %q was left out (%s: %s)", column.Name, column.Why, column.Remedy)
	}
	return errors.New(text)
}
