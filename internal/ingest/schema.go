package ingest

import (
	"cmp"
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// InferSchema infers the roles, types, classes and levels of the whole input. Unless r.PerFile is set,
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
	if err := in.dropNumericIDs(ctx, pool, r.Disjoint); err != nil {
		return nil, err
	}
	if err := in.fitColumns(ctx, pool, mem, r); err != nil {
		return nil, err
	}
	if len(in.Columns.Features) == 0 {
		return nil, in.Columns.NoFeaturesError()
	}
	if name, found := in.Columns.RepeatedFeature(); found {
		return nil, finding.BadColumn.Errorf("two features would have the name %q: rename one of the columns, or leave it out with --exclude", name)
	}
	if r.Splits {
		if err := in.noteFlattery(ctx); err != nil {
			return nil, err
		}
	}
	in.learnCSV()
	in.reader, err = newReader(&in.Columns)
	return in, err
}

// applyConditions binds the request's conditions to the files.
func (in *Input) applyConditions(r Request) error {
	if err := in.checkFiles(); err != nil {
		return err
	}
	usable := in.usable()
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

// chooseColumns infers what the files' schemas show: roles, types and the lengths of vectors.
func (in *Input) chooseColumns(ctx context.Context, r Request) error {
	reference, err := in.chooseRoles(in.usable(), r)
	if err != nil {
		return err
	}
	c := &in.Columns
	c.Where, c.HoldoutWhere, c.Null = in.where.conditions, in.holdoutWhere.conditions, r.Null
	in.leaveOutHoldoutColumns(reference, r)
	if err := in.inferTypes(ctx, reference, r.Disjoint); err != nil {
		return err
	}
	// Runs over different groups can be merged only if they have the same features.
	c.LeaveOut(func(column *feature.Column) *feature.Ignored {
		if r.Disjoint && column.Automatic && column.Traits().Levels {
			return feature.LeftOut(column.Name, "its values may differ between --disjoint runs", "name it in --features if every run has them all")
		}
		return nil
	})
	return nil
}

// leaveOutHoldoutColumns keeps a column of --holdout-where from being a feature, unless it is named as one. Training sees
// none of the values that it has in the holdout.
func (in *Input) leaveOutHoldoutColumns(reference *source, r Request) {
	named := reference.named(slices.Concat(r.Features, r.Categorical, r.Text))
	var reasons []*feature.Ignored
	for _, condition := range in.Columns.HoldoutWhere {
		for name := range reference.named([]string{condition.Column}) {
			if !named[name] {
				reasons = append(reasons, feature.LeftOut(name, feature.PicksHoldout, "name it in --features to use it anyway"))
			}
		}
	}
	in.leaveOut(reasons)
}

// fitColumns learns what only the rows show: classes, levels, missing values and which columns are sparse.
func (in *Input) fitColumns(ctx context.Context, pool *work.Pool, mem dataset.Allocator, r Request) error {
	limit := feature.MaxDenseFeatures
	if r.Sparse {
		limit = feature.MaxFeatures
	}
	width, _ := in.Columns.Widths()
	err := feature.CheckWidth(width, limit)
	if err == nil && !in.perFile {
		in.pooled = new(extent)
		*in.pooled, err = in.extentOf(ctx, pool, mem, in.sources)
	}
	if err == nil {
		err = in.splitLabels(ctx, pool, r.Classes)
	}
	if err != nil {
		return err
	}
	f, err := in.fitKinds(ctx, pool, mem, limit, r.Disjoint)
	if err != nil {
		return err
	}
	in.Warnings = slices.Compact(slices.Sorted(slices.Values(in.Warnings)))
	if r.FlagMissing {
		err = in.addMissingFlags(ctx, pool, r.Disjoint)
	}
	in.Columns.Arrange(f.byName, f.rows.Load(), r.Sparse)
	return err
}

// fitKinds fits the columns again until none changes its kind. A column may turn out to suit another kind in its first
// rows, or only in all of them.
func (in *Input) fitKinds(ctx context.Context, pool *work.Pool, mem dataset.Allocator, maxLevels int, disjoint bool) (*fitting, error) {
	for {
		err := in.screenFirstRows(ctx, pool)
		if err == nil && in.restoreSetAside() {
			err = in.screenFirstRows(ctx, pool)
		}
		if err != nil {
			return nil, err
		}
		f := in.newFitting(maxLevels)
		if err := f.learnValues(ctx, pool, mem); err != nil {
			return nil, err
		}
		if err := f.finish(ctx, pool, disjoint); err != nil || !in.restoreSetAside() {
			return f, err
		}
	}
}

// eachExtent calls do with the rows of all files if they are pooled. Otherwise it does so for each file,
// concurrently, and marks those that are bad.
func (in *Input) eachExtent(ctx context.Context, pool *work.Pool, do func(ctx context.Context, pool *work.Pool, e extent) error) error {
	if !in.perFile {
		return do(ctx, pool, *in.pooled)
	}
	err := each(ctx, ioPool(pool, in.Files), len(in.sources), func(i int) error {
		if !in.sources[i].usable() {
			return nil
		}
		e, err := in.extentOf(ctx, nil, dataset.Heap{}, in.sources[i:i+1])
		if err == nil {
			err = do(ctx, nil, e)
		}
		return in.sources[i].fail(err)
	})
	return cmp.Or(err, in.checkFiles())
}

// tolerate returns an error that was met in a file, unless the run can go on without that file.
func (in *Input) tolerate(s *source, err error) error {
	if err = s.fail(err); err == nil && s.err != nil {
		err = in.checkFiles()
	}
	return err
}
