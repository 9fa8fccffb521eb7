package ingest

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// filter is the conditions of one flag, which must all hold.
type filter struct {
	flag       string
	conditions []feature.Condition
	// asText marks conditions on a partition that has values of another kind, as 7B is beside 7 and 007.
	asText []bool
}

// parseConditions finds the columns that a flag's conditions name.
func parseConditions(flag string, texts []string, sources []*source) (conditions []feature.Condition, err error) {
	for _, text := range texts {
		c, err := parseCondition(text, sources)
		if err != nil {
			return nil, finding.InvalidOptions.Errorf("%s: %w", flag, err)
		}
		conditions = append(conditions, c)
	}
	return conditions, nil
}

func newFilter(flag string, conditions []feature.Condition, sources []*source) filter {
	f := filter{flag: flag, conditions: conditions}
	for _, c := range conditions {
		kind := valueOf(c.Value).kind
		f.asText = append(f.asText, slices.ContainsFunc(sources, func(s *source) bool {
			partition, ok := s.partitionNamed(c.Column)
			return ok && !partition.Null && valueOf(partition.Text).kind != kind
		}))
	}
	return f
}

// bind returns a file's predicates on its stored columns, unless its partitions fail for every row.
func (f *filter) bind(s *source) (predicates []predicate, possible bool, err error) {
	for i, c := range f.conditions {
		p, problem := newPredicate(c, s, f.asText[i])
		switch _, isPartition := s.partitionNamed(c.Column); {
		case problem != nil:
			err = cmp.Or[error](err, &BadFile{s.Path, finding.InvalidOptions.Errorf("%s: %w", f.flag, problem)})
		case !isPartition:
			predicates = append(predicates, p)
		case !p.partitionMatches:
			return nil, false, nil
		}
	}
	return predicates, true, err
}

// bindFilters checks every file against the conditions, and prunes those whose partitions fail --where.
func (in *Input) bindFilters(where, holdoutWhere []feature.Condition) error {
	usable := in.usable()
	in.where = newFilter("--where", where, usable)
	in.holdoutWhere = newFilter("--holdout-where", holdoutWhere, usable)
	for _, s := range usable {
		_, possible, err := in.where.bind(s)
		s.pruned = !possible
		if possible && err == nil {
			_, _, err = in.holdoutWhere.bind(s)
		}
		s.err = err
		if err != nil && !in.perFile {
			return err
		}
	}
	if !slices.ContainsFunc(usable, func(s *source) bool { return !s.pruned }) {
		return in.where.errNoRows()
	}
	return in.checkFiles()
}

func (f *filter) errNoRows() error {
	if len(f.conditions) == 0 {
		return finding.NoRows.Errorf("the input has no rows but empty ones")
	}
	texts := make([]string, len(f.conditions))
	for i, c := range f.conditions {
		texts[i] = c.String()
	}
	return finding.NoRows.Errorf("no rows match %s %s", f.flag, quoted(texts, " and "))
}

// extent is the rows of some files, concatenated, and those of them that meet --where and are not empty rows of CSV.
type extent struct {
	spans     []span
	positions int
	selected  dataset.Mask
}

func (in *Input) extentOf(ctx context.Context, pool *work.Pool, mem dataset.Allocator, sources []*source) (e extent, err error) {
	e.spans, e.positions = spansOf(sources)
	if e.selected, err = in.where.apply(ctx, pool, mem, e); err != nil {
		return e, err
	}
	// Spreadsheets write empty rows between and after the data.
	for _, s := range e.spans {
		if s.csv == nil || s.from > 0 {
			continue
		}
		for _, row := range s.csv.EmptyRows() {
			if e.selected == nil {
				if e.selected, err = makeBools(mem, e.positions); err != nil {
					return e, err
				}
				for i := range e.selected {
					e.selected[i] = true
				}
			}
			e.selected[s.base+row] = false
		}
	}
	return e, nil
}

// apply marks the rows that match. Without conditions it returns nil.
func (f *filter) apply(ctx context.Context, pool *work.Pool, mem dataset.Allocator, e extent) (dataset.Mask, error) {
	if len(f.conditions) == 0 {
		return nil, nil
	}
	mask, err := makeBools(mem, e.positions)
	if err != nil {
		return nil, err
	}
	return mask, eachSpan(ctx, pool, e.spans, 1, func(s span, file *openFile, _ int) error {
		predicates, possible, err := f.bind(s.source)
		from, to := s.positions()
		for i := from; i < to; i++ {
			mask[i] = possible
		}
		for i := 0; i < len(predicates) && err == nil; i++ {
			err = s.run(ctx, file, predicates[i].task(mask))
		}
		return err
	})
}

// task deselects the rows that do not match. It is for one goroutine.
func (p *predicate) task(mask dataset.Mask) task {
	c := comparer{predicate: p}
	var matches []bool
	return valuesTask(p.name, func(r feature.ValueReader, position, n int) error {
		rows := mask[position:]
		return r.Read(n, func(v *scalar.Values, from, to int) error {
			matches = scalar.Resize(matches, to-from)
			c.match(v, from, matches)
			for i, match := range matches {
				rows[i] = rows[i] && match
			}
			rows = rows[len(matches):]
			return nil
		}, func() error {
			rows[0], rows = false, rows[1:]
			return nil
		})
	})
}

// makeBools returns n values that must each be set before they are read.
func makeBools(mem dataset.Allocator, n int) ([]bool, error) {
	raw, err := dataset.Make[uint8](mem, n)
	return unsafe.Slice((*bool)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)), err
}
