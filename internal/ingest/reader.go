package ingest

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Reader reads files as the columns of some models. It is made once, builds each vocabulary's index on first
// use, and is safe for concurrent use.
type Reader struct {
	columns *feature.Columns
	// classes and levels have an entry for each label and feature column. It is nil if that has no Values to look up.
	classes, levels []*feature.Vocabulary
	groups          []denseGroup
	derive          func(x *dataset.Matrix, incomplete []int32)

	// These are set only for columns that were learnt from other files.
	uses     []use
	matchers map[*feature.Column]*Matcher
}

func newReader(c *feature.Columns) (*Reader, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	r := &Reader{
		columns: c, groups: groupColumns(c.Features[:c.FirstSparse()], newNullValues(c.Null)), derive: c.Deriver(),
		classes: make([]*feature.Vocabulary, len(c.Labels)), levels: make([]*feature.Vocabulary, len(c.Features)),
	}
	for i := range c.Labels {
		if !c.Labels[i].IsListElement() {
			r.classes[i] = feature.FixedVocabulary(&c.Labels[i], feature.OfClasses)
		}
	}
	for i := range c.Features {
		if c.Features[i].Traits().Levels {
			r.levels[i] = feature.FixedVocabulary(&c.Features[i], feature.OfLevels)
		}
	}
	for i := range r.groups {
		r.groups[i].levels = r.levels[r.groups[i].index]
	}
	return r, nil
}

// NewReader takes the columns of a models file. It also takes the models' keys, which may be nil, so that a key
// whose type has changed is found by value.
func NewReader(columns feature.Columns, keys iter.Seq[[]dataset.Value]) (*Reader, error) {
	r, err := newReader(&columns)
	if err != nil {
		return nil, err
	}
	r.uses, r.matchers = usesOf(&columns), map[*feature.Column]*Matcher{}
	for i := range r.uses {
		u := &r.uses[i]
		if u.Type, err = scalar.Parse(u.Column.Type); err != nil {
			return nil, finding.BadModels.Errorf("the models file is damaged: column %q: %w", u.Name, err)
		}
		if u.shape = feature.ScalarShape; u.role == asFeature || u.role == asCategory {
			u.shape = u.Traits().Shape
		} else if u.role == asLabel && u.IsListElement() {
			u.shape = feature.ListShape
		}
	}
	for _, v := range slices.Concat(r.classes, r.levels) {
		if v != nil {
			m := NewMatcher(*v.Column, slices.Values(v.Column.Values))
			m.trainedOnCSV, m.hasNull = columns.CSV != nil, v.Column.Traits().NullLevel
			r.matchers[v.Column] = m
		}
	}
	for i, column := range columns.By {
		m := NewMatcher(column, KeyParts(keys, i))
		m.trainedOnCSV, m.isKey = columns.CSV != nil, true
		if keys != nil {
			keys(func(key []dataset.Value) bool { m.hasNull = key[i].Null; return !m.hasNull })
		}
		r.matchers[&columns.By[i]] = m
	}
	return r, nil
}

// entries returns the source of the entries of feature column i.
func (r *Reader) entries(i int) entrySource { return entriesOf(&r.columns.Features[i], r.levels[i]) }

// bind checks each file against the columns whose roles are not skipped, and gives it their matchers.
func (r *Reader) bind(in *Input, skip ...role) error {
	uses := slices.DeleteFunc(slices.Clone(r.uses), func(u use) bool { return slices.Contains(skip, u.role) })
	matchers := in.matchers
	for column, m := range r.matchers {
		matchers[column] = m.withPartitions(column.Name, in.sources)
	}
	for _, s := range in.sources {
		if !s.usable() {
			continue
		}
		if s.matchers, s.err = matchers, s.bind(uses, checkTrained); s.err != nil && !in.perFile {
			return s.err
		}
	}
	return nil
}

// checkTrained refuses a field whose values cannot be those of a trained column.
func checkTrained(u *use, field columnar.Field) error {
	if field.MeantNumeric && u.Kind != scalar.Text {
		return fmt.Errorf("%s; fix the file", field.Doubt)
	}
	t := valuesType(field)
	if _, widens := scalar.Widen(u.Type, t); !widens && u.Kind != scalar.Text && t.Kind != scalar.Text {
		return fmt.Errorf("its type is %s, but the models were trained on %s", t, u.Type)
	}
	return nil
}

// fitsFloat32 reports whether float32 holds the features of some files exactly.
func (r *Reader) fitsFloat32(sources []*source) bool {
	for i := range r.columns.Features {
		column := &r.columns.Features[i]
		if traits := column.Traits(); column.Categorical || traits.Derived {
			continue
		}
		if slices.ContainsFunc(sources, func(s *source) bool { return s.usable() && !s.field(s.column(column.Name)).Type.IsFloat32() }) {
			return false
		}
	}
	return true
}

// Reopen binds files by name to the columns of a models file, for Load. Of r, only PerFile, Fills, Keep and Keys count.
func Reopen(ctx context.Context, pool *work.Pool, files []store.File, columns feature.Columns, r Request) (*Input, error) {
	r.skipEmptyRows = columns.CSV == nil // models files before version 3 number the rows without them
	r.conditions = slices.Concat(columns.Where, columns.HoldoutWhere)
	in, err := newInput(ctx, pool, files, r, &columns)
	if err != nil {
		return nil, err
	}
	in.Columns = columns
	if err := in.checkFiles(); err != nil {
		return nil, err
	}
	if err := in.bindFilters(columns.Where, columns.HoldoutWhere); err != nil {
		return nil, err
	}
	if in.reader, err = NewReader(columns, r.Keys); err != nil {
		return nil, err
	}
	// These are training's own rows, so a key without a model is a small group's or another shard's, and not a variant.
	for i := range columns.By {
		in.reader.matchers[&columns.By[i]].exact = columns.CSV != nil
	}
	if err := in.reader.bind(in); err != nil {
		return nil, err
	}
	return in, in.checkFiles()
}
