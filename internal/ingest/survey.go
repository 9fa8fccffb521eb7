package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// Survey settles the roles, types, classes and levels of the whole input. Unless r.PerFile is set,
// it keeps the columns that it read in mem, for Load.
func Survey(ctx context.Context, pool *work.Pool, mem dataset.Allocator, files []store.File, r Request) (*Input, error) {
	in, err := newInput(ctx, pool, files, r)
	if err != nil {
		return nil, err
	}
	usable, err := in.applyConditions(r)
	if err != nil {
		return nil, err
	}
	reference, err := in.chooseRoles(usable, r)
	if err != nil {
		return nil, err
	}
	in.Columns.Where, in.Columns.HoldoutWhere = in.where.conditions, in.holdoutWhere.conditions
	if err := in.settleTypes(ctx, reference, usable); err != nil {
		return nil, err
	}
	if width := in.width(); width > MaxFeatures {
		return nil, in.checkWidth()
	}

	c := &in.Columns
	var labels []*vocabulary
	for i := range c.Labels {
		if len(r.Classes) == 0 {
			labels = append(labels, newVocabulary(&c.Labels[i], labelClasses))
		} else if err := fixClasses(ctx, &c.Labels[i], r.Classes); err != nil {
			return nil, err
		}
	}
	categories := make([]*vocabulary, len(c.Features))
	for i := range c.Features {
		if c.Features[i].Categorical {
			categories[i] = newVocabulary(&c.Features[i], categoryLevels)
		}
	}
	var rows int64
	if in.perFile {
		rows, err = in.collectApart(ctx, pool, slices.DeleteFunc(slices.Concat(labels, categories), func(v *vocabulary) bool { return v == nil }))
	} else {
		rows, err = in.collectPooled(ctx, pool, mem, labels, categories)
	}
	if err != nil {
		return nil, err
	}
	if rows == 0 {
		return nil, in.where.errNoRows()
	}
	for _, v := range labels {
		if err := checkClasses(v, rows); err != nil {
			return nil, err
		}
	}
	for _, v := range categories {
		if v != nil && v.values.len() == 0 {
			return nil, fmt.Errorf("the categorical column %q is null in every row", v.column.Name)
		}
	}
	in.closeVocabularies()
	return in, in.checkWidth()
}

// applyConditions binds the request's conditions, and returns the files that may have rows to give.
func (in *Input) applyConditions(r Request) ([]*source, error) {
	usable, err := in.usable()
	if err != nil {
		return nil, err
	}
	where, err := parseConditions("--where", r.Where, usable)
	if err != nil {
		return nil, err
	}
	holdoutWhere, err := parseConditions("--holdout-where", r.HoldoutWhere, usable)
	if err != nil {
		return nil, err
	}
	if err := in.bindFilters(where, holdoutWhere); err != nil {
		return nil, err
	}
	return in.usable()
}

// Reopen binds files by name to the columns of a models file. Of r, only PerFile, Keep and Keys count.
func Reopen(ctx context.Context, pool *work.Pool, _ dataset.Allocator, files []store.File, columns dataset.Columns, r Request) (*Input, error) {
	in, err := newInput(ctx, pool, files, r)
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
	if _, err := in.usable(); err != nil {
		return nil, err
	}
	return in, nil
}

// collectPooled finds the classes and levels, and keeps every row's. It returns the count of selected rows.
func (in *Input) collectPooled(ctx context.Context, pool *work.Pool, mem dataset.Allocator, labels, categories []*vocabulary) (int64, error) {
	e, err := in.extentOf(ctx, pool, mem, in.sources)
	if err != nil {
		return 0, err
	}
	in.pooled = &e
	if in.labels, err = collect[uint16](ctx, pool, mem, e, labels); err != nil {
		return 0, err
	}
	in.categories, err = collect[uint32](ctx, pool, mem, e, categories)
	return int64(e.selected.count(e.positions)), err
}

func collect[T code](ctx context.Context, pool *work.Pool, mem dataset.Allocator, e extent, columns []*vocabulary) ([][]T, error) {
	codes, err := scanAll[T](ctx, pool, mem, e, columns)
	if err != nil {
		return nil, err
	}
	return codes, pool.Each(ctx, len(columns), func(_ context.Context, i int) error {
		if columns[i] == nil {
			return nil
		}
		recoded, err := columns[i].settle(ctx)
		if !slices.IsSorted(recoded) {
			column := codes[i]
			for row, old := range column {
				if int(old) < len(recoded) {
					column[row] = T(recoded[old])
				}
			}
		}
		return err
	})
}

// collectApart finds the classes and levels, and keeps no rows. A file that fails adds nothing to them.
func (in *Input) collectApart(ctx context.Context, pool *work.Pool, columns []*vocabulary) (int64, error) {
	var rows atomic.Int64
	err := each(ctx, waiters(pool, in.Files), len(in.sources), func(i int) error {
		s := in.sources[i]
		if !s.usable() {
			return nil
		}
		own := make([]*vocabulary, len(columns))
		whole := span{source: s, to: len(s.layout.Parts)}
		e, err := in.extentOf(ctx, nil, dataset.Heap{}, in.sources[i:i+1])
		if err != nil {
			return s.fail(err)
		}
		err = s.read(ctx, func(file *opened) (err error) {
			for j := 0; j < len(columns) && err == nil; j++ {
				own[j] = newVocabulary(columns[j].column, columns[j].purpose)
				err = scan[uint32](ctx, whole, file, own[j], e.selected, nil)
			}
			return err
		})
		if err != nil {
			return s.fail(err)
		}
		rows.Add(int64(e.selected.count(e.positions)))
		for j := 0; j < len(columns) && err == nil; j++ {
			err = columns[j].add(own[j].texts())
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	for _, v := range columns {
		if _, err := v.settle(ctx); err != nil {
			return 0, err
		}
	}
	_, err = in.usable()
	return rows.Load(), err
}

func (v *vocabulary) add(texts []string) error {
	defer v.lock()()
	for _, text := range texts {
		if _, err := v.code([]byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// fixClasses sets a label's classes to those that the user typed.
func fixClasses(ctx context.Context, label *dataset.Column, typed []string) error {
	v := newVocabulary(label, labelClasses)
	for _, class := range typed {
		text, ok := v.as.Canonical(class)
		if !ok || v.as.Numeric() && text == "NaN" {
			return fmt.Errorf("--classes: %q is not a value of the label %q, whose type is %s", class, label.Name, label.Type)
		}
		if err := v.add([]string{text}); err != nil {
			return err
		}
	}
	_, err := v.settle(ctx)
	return err
}

const (
	notClasses = "it looks like a measurement or an ID, and a perceptron needs classes; bin it, or name another column with --label"
	// manyClasses is more than grades or ratings usually have.
	manyClasses = 20
)

// checkClasses refuses labels that are probably not what the user meant.
func checkClasses(v *vocabulary, rows int64) error {
	name, found := v.column.Name, v.column.Values
	if len(found) == 0 {
		return fmt.Errorf("the label %q is null in every row", name)
	}
	if v.as.Kind == scalar.Text {
		spellings := map[string]string{}
		for _, class := range found {
			if other, ok := spellings[fold(class)]; ok {
				return fmt.Errorf("the label %q has the classes %q and %q, which differ only in case or spaces; "+
					"spell them alike, or list every class with --classes if they are meant to differ", name, other, class)
			}
			spellings[fold(class)] = class
		}
	}
	fractions := v.as.Numeric() && slices.ContainsFunc(found, func(class string) bool { return strings.Contains(class, ".") })
	many, sparse := len(found) > manyClasses, len(found) > 2 && 2*int64(len(found)) > rows
	if many && sparse || fractions && (many || sparse) {
		return fmt.Errorf("the label %q has %d different values in %d rows: %s (if they are classes, list them with --classes)",
			name, len(found), rows, notClasses)
	}
	return nil
}
