package ingest

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// StreamOptions says what a stream yields besides features and keys.
type StreamOptions struct {
	Keep            []string // names and globs of the columns for Batch.Kept
	Labels, Weights bool
	// Start, if set, is given the fields of Batch.Kept before the first batch.
	Start func(kept []arrow.Field) error
	// Keys lists the keys of the models, so that a key whose type has changed is found by value.
	Keys iter.Seq[[]dataset.Value]
}

// Batch is some consecutive rows of a file. All but Kept is reused once yield returns.
type Batch struct {
	File       store.File
	FirstRow   int64
	X          dataset.Matrix // a missing value is NaN
	Incomplete []int32        // the rows of X that have one
	EmptyRows  []int          // of the whole file, if it is CSV: those in which every cell is empty
	// Keys holds the file's distinct keys so far, and Key each row's index into it. Both are nil without By.
	Keys *dataset.Keys
	Key  []int32
	Kept []arrow.Array // of the types that Start is given; they stay valid, and need no release
	// Labels has, for each label column, each row's class, dataset.NoClass or dataset.UnseenClass.
	Labels  [][]uint16
	Weights []float64 // nil if the file has no weight column
	// Unseen counts, for each of Columns.Features, the values in the batch that training never saw.
	Unseen []int64
}

// A batch has about batchCells cells, within these bounds on its rows.
const (
	batchCells    = 1 << 20
	minBatchRows  = 64
	maxBatchRows  = 1 << 16
	maxRaggedRows = 1 << 12 // with bags, maps or sparse vectors, whose rows may be of any length
)

// StreamBatches yields every row of files, in order and in bounded memory, whatever the conditions in
// columns. Files without rows yield nothing. With labels, empty rows of CSV are skipped, as in training.
func StreamBatches(ctx context.Context, pool *work.Pool, files []store.File, columns feature.Columns, options StreamOptions, yield func(*Batch) error) error {
	in, err := newInput(ctx, pool, files, Request{verbatim: options.Keep, skipEmptyRows: options.Labels}, &columns)
	if err != nil {
		return err
	}
	s := streaming{Input: in, pool: pool, codes: make([][]uint32, len(columns.By))}
	in.Columns = feature.Columns{Features: columns.Features, By: columns.By}
	if options.Labels {
		in.Columns.Labels, s.batch.Labels = columns.Labels, make([][]uint16, len(columns.Labels))
	}
	if err := in.bindColumns(options.Keys); err != nil {
		return err
	}
	for _, classes := range in.classes {
		if classes != nil {
			classes.allowUnseen = true
		}
	}
	if s.kept, err = in.keptFields(options.Keep); err != nil {
		return err
	}
	if options.Start != nil {
		if err := options.Start(s.kept); err != nil {
			return err
		}
	}
	var longest int
	for _, source := range in.sources {
		for _, part := range source.layout.Parts {
			longest = max(longest, part.Rows)
		}
	}
	width, _ := in.Columns.Widths()
	rows := min(max(batchCells/(width+len(columns.Features)-in.firstSparse()), minBatchRows), maxBatchRows, longest)
	if slices.ContainsFunc(columns.Features[in.firstSparse():], func(c feature.Column) bool { return isRagged(&c) }) {
		rows = min(rows, maxRaggedRows)
	}
	if s.features, err = newTarget(dataset.Heap{}, rows, width, fitFloat32(in.sources), nil); err != nil {
		return err
	}
	if options.Weights && columns.Weight != nil {
		s.weight = columns.Weight
		if s.weights, err = newTarget(dataset.Heap{}, rows, 1, false, nil); err != nil {
			return err
		}
	}
	s.batch.Unseen = make([]int64, len(columns.Features))
	s.groups = in.columnGroups()
	s.sparse = make([]*entries, len(columns.Features)-in.firstSparse())
	for i := range s.groups {
		s.groups[i].unseen = &s.batch.Unseen[s.groups[i].index]
	}
	for _, source := range in.sources {
		if err := s.file(ctx, source, yield); err != nil {
			return err
		}
	}
	return nil
}

type streaming struct {
	*Input
	pool              *work.Pool
	groups            []columnGroup
	sparse            []*entries // the batch's, for each sparse column
	kept              []arrow.Field
	weight            *feature.Column
	features, weights *target
	index             *groupIndex
	codes             [][]uint32 // of the keys' columns
	batch             Batch
}

func (s *streaming) file(ctx context.Context, source *source, yield func(*Batch) error) error {
	file := source.opened(ctx)
	defer file.close()
	s.index, s.batch.File = s.newGroupIndex(), source.File
	s.batch.EmptyRows = nil
	if source.csv != nil {
		s.batch.EmptyRows = source.csv.EmptyRows()
	}
	reader := file.reader()
	for part := range source.layout.Parts {
		if err := s.part(ctx, source, reader, part, yield); err != nil {
			return err
		}
	}
	return nil
}

// step reads the next n rows of some columns into the batch.
type step struct {
	read  func(n int) error
	close func()
}

// partSteps is the steps of one part of a file. They must be closed even if open fails.
type partSteps struct {
	*streaming
	source *source
	reader *columnar.Reader
	part   int
	steps  []step
}

func (p *partSteps) add(closer func(), read func(n int) error) {
	p.steps = append(p.steps, step{read, closer})
}

func (p *partSteps) open() error {
	for _, open := range []func() error{p.openFeatures, p.openKeys, p.openLabels, p.openWeight} {
		if err := open(); err != nil {
			return err
		}
	}
	for i, field := range p.kept {
		k, err := openKept(p.source, p.reader, p.part, field)
		if err != nil {
			return err
		}
		p.add(k.close, func(n int) (err error) { p.batch.Kept[i], err = k.read(n); return inColumn(field.Name, err) })
	}
	return nil
}

func (p *partSteps) openFeatures() error {
	for i := range p.groups {
		f, err := p.groups[i].open(p.features, p.source, p.reader, p.part, 0)
		if err != nil {
			return err
		}
		p.add(f.close, func(n int) error { return f.fill(0, n) })
	}
	for i := range p.sparse {
		column := p.firstSparse() + i
		r, err := openEntries(&p.Columns.Features[column], p.levels[column], p.source, p.reader, p.part)
		if err != nil {
			return err
		}
		p.add(r.close, func(n int) (err error) {
			if p.sparse[i], err = r.read(n, nil); err == nil {
				p.batch.Unseen[column] = p.sparse[i].countUnseen()
			}
			return err
		})
	}
	return nil
}

func (p *partSteps) openKeys() error {
	for i, v := range p.index.columns {
		e, err := v.encoder(p.source, p.reader, p.part)
		if err != nil {
			return err
		}
		p.add(e.close, func(n int) error { p.codes[i] = scalar.Resize(p.codes[i], n); return e.read(p.codes[i], nil) })
	}
	return nil
}

func (p *partSteps) openLabels() error {
	for i, v := range p.classes {
		if v == nil {
			continue
		}
		e, err := v.encoder(p.source, p.reader, p.part)
		if err != nil {
			return err
		}
		var codes []uint32
		p.add(e.close, func(n int) error {
			codes = scalar.Resize(codes, n)
			err := e.read(codes, nil)
			storeCodes(p.batch.Labels[i], codes)
			return err
		})
	}
	for _, list := range labelLists(p.Columns.Labels) {
		r, err := list.open(p.source, p.reader, p.part)
		if err != nil {
			return err
		}
		p.add(r.close, func(n int) error { return r.read(p.batch.Labels, 0, n, nil) })
	}
	return nil
}

func (p *partSteps) openWeight() error {
	b := &p.batch
	b.Weights = nil
	if p.weight == nil || p.source.matches(p.weight.Name) == nil {
		return nil
	}
	if _, err := p.source.findAs(p.weight.Name, asWeight); err != nil {
		return err
	}
	f, err := scalarGroup(p.weight).open(p.weights, p.source, p.reader, p.part, 0)
	if err != nil {
		return err
	}
	p.add(f.close, func(n int) error {
		if err := f.fill(0, n); err != nil {
			return err
		}
		b.Weights = p.weights.F64[:n]
		if row := slices.IndexFunc(b.Weights, isBadWeight); row >= 0 {
			return errWeight(b.FirstRow+int64(row), p.weight.Name, b.Weights[row])
		}
		return nil
	})
	return nil
}

// joinSparse returns the sparse part of a batch, or nil if there is none.
func (s *streaming) joinSparse(rows int) (*dataset.Sparse, error) {
	if len(s.sparse) == 0 {
		return nil, nil
	}
	_, width := s.Columns.Widths()
	b, err := newSparseBuilder(dataset.Heap{}, rows, width, nil)
	if err != nil {
		return nil, err
	}
	columns := s.Columns.Features[s.firstSparse():]
	for i, e := range s.sparse {
		if isRagged(&columns[i]) {
			b.count(e)
		}
	}
	if err := b.allocate(dataset.Heap{}, columns); err != nil {
		return nil, err
	}
	offset := 0
	for i, e := range s.sparse {
		b.add(e, offset, columns[i].Width())
		offset += columns[i].Width()
	}
	return b.finish(), nil
}

func (s *streaming) part(ctx context.Context, source *source, reader *columnar.Reader, part int, yield func(*Batch) error) error {
	p := partSteps{streaming: s, source: source, reader: reader, part: part}
	defer func() {
		for _, step := range p.steps {
			step.close()
		}
	}()
	err := p.open()
	if err != nil {
		return wrapFileError(ctx, source.Path, err)
	}

	b, rows := &s.batch, source.layout.Parts[part].Rows
	for at := 0; at < rows; at += s.features.Rows {
		n := min(s.features.Rows, rows-at)
		clear(s.features.incomplete)
		clear(s.features.Residual)
		clear(b.Unseen)
		for i := range b.Labels {
			b.Labels[i] = scalar.Resize(b.Labels[i], n)
		}
		b.FirstRow = source.layout.Parts[part].First + int64(at)
		b.Kept = make([]arrow.Array, len(s.kept))
		if err := each(ctx, s.pool, len(p.steps), func(i int) error { return p.steps[i].read(n) }); err != nil {
			return wrapFileError(ctx, source.Path, err)
		}
		b.X, b.Incomplete = s.features.Slice(0, n), s.features.appendIncomplete(b.Incomplete[:0])
		s.setMissingFlags(&b.X, b.Incomplete)
		if b.X.Sparse, err = s.joinSparse(n); err != nil {
			return err
		}
		if len(s.codes) > 0 {
			if err := s.index.combine(ctx, s.codes, nil); err != nil {
				return err
			}
			b.Keys, b.Key = &s.index.keys, scalar.View[int32](dataset.Bytes(s.codes[0]))
		}
		if err := yield(b); err != nil {
			return err
		}
	}
	return nil
}
