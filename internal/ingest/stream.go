package ingest

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// StreamOptions says what a stream yields besides features and keys.
type StreamOptions struct {
	Keep            []string // names and globs of the columns for Batch.Kept
	KeepID          bool     // the --id column comes first among those, if the files have it
	Labels, Weights bool
	Fills           bool // as in Request
	// Also are readers of other features, for Batch.Also.
	Also []*Reader
	// Start, if set, is given the fields of Batch.Kept before the first batch.
	Start func(kept []arrow.Field) error
}

// Batch is some consecutive rows of a file. All but Kept is reused once yield returns.
type Batch struct {
	File       store.File
	FirstRow   int64
	X          dataset.Matrix    // a missing value is NaN
	Incomplete []int32           // the rows of X that have one
	Also       []*dataset.Matrix // the same rows, by each of the other readers
	EmptyRows  []int             // of the whole file, if it is CSV: those in which every cell is empty
	// Keys holds the file's distinct keys so far, and Key each row's index into it. Both are nil without By.
	Keys *dataset.Keys
	Key  []int32
	Kept []arrow.Array // of the types that Start is given; they stay valid, and need no release
	// Labels has, for each label column, each row's class, dataset.NoClass or dataset.UnseenClass.
	Labels  [][]uint16
	Weights []float64 // nil if the file has no weight column
	// For each of Columns.Features, Unseen counts the values that training never saw, and Zeroed the rows of a map or
	// a sparse vector in which a missing value became 0.
	Unseen, Zeroed []int64
}

// A batch has about batchCells cells, within these bounds on its rows.
const (
	batchCells    = 1 << 20
	minBatchRows  = 64
	maxBatchRows  = 1 << 16
	maxRaggedRows = 1 << 12 // with bags, maps or sparse vectors, whose rows may be of any length
)

// Stream yields every row of files, in order and in bounded memory, whatever the columns' conditions.
// Files without rows yield nothing. With labels, empty rows of CSV are skipped, as in training.
func (r *Reader) Stream(ctx context.Context, pool *work.Pool, files []store.File, options StreamOptions, yield func(*Batch) error) error {
	withID := options.Keep
	if id := r.columns.ID; id != nil && options.KeepID && !anyFits(withID, id.Name) {
		withID = append([]string{id.Name}, withID...)
	}
	in, err := newInput(ctx, pool, files, Request{verbatim: withID, skipEmptyRows: options.Labels, Fills: options.Fills}, r.columns)
	if err != nil {
		return err
	}
	skip := []role{asID, asWeight, asLabel}
	if options.Labels {
		skip = skip[:2]
	}
	if err := r.bind(in, skip...); err != nil {
		return err
	}
	s := streamer{Reader: r, StreamOptions: options, rows: r.batchRows(in.sources), yield: yield}
	if s.kept, err = in.keptFields(withID); err != nil {
		s.kept, err = in.keptFields(options.Keep)
	}
	if err == nil && options.Start != nil {
		err = options.Start(s.kept)
	}
	if err == nil {
		err = s.allocate(r.fitsFloat32(in.sources))
	}
	for i := 0; i < len(options.Also) && err == nil; i++ {
		other := &streamer{Reader: options.Also[i], rows: s.rows, yield: func(b *Batch) error { s.batch.Also[i] = new(b.X); return nil }}
		if s.others, err = append(s.others, other), other.bind(in); err == nil {
			err = other.allocate(other.fitsFloat32(in.sources))
		}
	}
	for i := 0; i < len(in.sources) && err == nil; i++ {
		err = s.streamFile(ctx, pool, in.sources[i])
	}
	return err
}

func (r *Reader) batchRows(sources []*source) int {
	longest := 0
	for _, s := range sources {
		for _, part := range s.layout.Parts {
			longest = max(longest, part.Rows)
		}
	}
	width, _ := r.columns.Widths()
	sparse := r.columns.Features[r.columns.FirstSparse():]
	if slices.ContainsFunc(sparse, func(c feature.Column) bool { return c.Traits().Ragged }) {
		longest = min(longest, maxRaggedRows)
	}
	return min(max(batchCells/(width+len(sparse)), minBatchRows), maxBatchRows, longest)
}

// streamer holds the buffers of one call of Stream.
type streamer struct {
	*Reader
	StreamOptions
	rows  int // the most in a batch
	yield func(*Batch) error
	kept  []arrow.Field

	dense, weights *denseBuilder
	sparse         []*feature.Entries // for each sparse column
	keys           [][]uint32         // for each --by column
	labels         [][]uint16
	batch          Batch
	others         []*streamer // for Also
}

func (s *streamer) allocate(isFloat32 bool) (err error) {
	c, heap := s.columns, dataset.Heap{}
	width, _ := c.Widths()
	s.sparse, s.batch.Unseen = make([]*feature.Entries, len(c.Features)-c.FirstSparse()), make([]int64, len(c.Features))
	s.batch.Zeroed = make([]int64, len(c.Features))
	s.dense, err = newDenseBuilder(heap, s.rows, width, isFloat32, nil)
	if err == nil {
		s.keys, err = makeColumns[uint32](heap, len(c.By), s.rows)
	}
	if err == nil && s.Labels {
		s.labels, err = makeColumns[uint16](heap, len(c.Labels), s.rows)
	}
	if err == nil && s.Weights && c.Weight != nil {
		s.weights, err = newDenseBuilder(heap, s.rows, 1, false, nil)
	}
	return err
}

// tasks returns the tasks that fill a batch.
func (s *streamer) tasks(index *groupIndex, weighted bool) (tasks []task) {
	for _, g := range s.groups {
		g.count = func(e *feature.Entries) { s.count(g.index, e) }
		tasks = append(tasks, g.task(s.dense))
	}
	first := s.columns.FirstSparse()
	for i := range s.sparse {
		tasks = append(tasks, s.entries(first+i).task(nil, s.rows, func(_ int, e *feature.Entries) error {
			s.sparse[i] = e
			s.count(first+i, e)
			return nil
		}))
	}
	for _, other := range s.others {
		tasks = append(tasks, other.tasks(new(groupIndex), false)...)
	}
	tasks = append(tasks, index.tasks(nil, s.keys)...)
	if s.Labels {
		tasks = append(tasks, s.labelTasks(nil, s.labels, nil)...)
	}
	if weighted {
		tasks = append(tasks, weightsTask(s.columns.Weight, s.weights))
	}
	for i, field := range s.kept {
		tasks = append(tasks, keptTask(field, func(values arrow.Array) { s.batch.Kept[i] = values }))
	}
	return tasks
}

func (s *streamer) count(column int, e *feature.Entries) {
	s.batch.Unseen[column] += e.CountUnseen()
	s.batch.Zeroed[column] += e.CountIncomplete(nil)
}

func (s *streamer) streamFile(ctx context.Context, pool *work.Pool, from *source) error {
	if !from.usable() {
		return nil
	}
	b, index, weight := &s.batch, newGroupIndex(s.columns.By), s.columns.Weight
	weighted := s.weights != nil && from.matches(weight.Name) != nil
	if weighted {
		if _, err := from.findAs(weight.Name, asWeight); err != nil {
			return &BadFile{from.Path, err}
		}
	}
	*b = Batch{File: from.File, Unseen: b.Unseen, Zeroed: b.Zeroed, Also: make([]*dataset.Matrix, len(s.others)), Kept: make([]arrow.Array, len(s.kept))}
	if from.csv != nil {
		b.EmptyRows = from.csv.EmptyRows()
	}
	from.allowUnseen = true
	file, tasks := from.open(ctx), s.tasks(index, weighted)
	defer file.close()
	for p := range from.whole().parts(file) {
		err := p.decode(ctx, pool, tasks, s.rows, func(row int64, n int) error {
			if b.FirstRow = row; weighted {
				b.Weights = s.weights.F64[:n]
			}
			if err := checkWeights(weight, b.Weights, func(i int) (string, int64) { return from.Path, row + int64(i) }); err != nil {
				return err
			}
			defer s.reset()
			return s.flush(ctx, index, n)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// flush yields the n rows that the tasks have read.
func (s *streamer) flush(ctx context.Context, index *groupIndex, n int) (err error) {
	b := &s.batch
	b.X, b.Incomplete = s.dense.Slice(0, n), s.dense.appendIncomplete(b.Incomplete[:0])
	s.derive(&b.X, b.Incomplete)
	if b.X.Sparse, err = s.joinSparse(n); err != nil {
		return err
	}
	b.Labels = b.Labels[:0]
	for _, classes := range s.labels {
		b.Labels = append(b.Labels, classes[:n])
	}
	if len(s.keys) > 0 {
		if err := index.combine(ctx, s.keys, n, nil); err != nil {
			return err
		}
		b.Keys, b.Key = &index.keys, scalar.View[int32](dataset.Bytes(s.keys[0][:n]))
	}
	for _, other := range s.others {
		if err := other.flush(ctx, nil, n); err != nil {
			return err
		}
	}
	return s.yield(b)
}

// reset clears what the tasks only add to.
func (s *streamer) reset() {
	b := &s.batch
	for _, other := range s.others {
		other.reset()
	}
	clear(s.dense.incomplete)
	clear(s.dense.Residual)
	clear(b.Unseen)
	clear(b.Zeroed)
	b.Kept = make([]arrow.Array, len(s.kept))
}

// joinSparse returns the sparse part of a batch, or nil if there is none.
func (s *streamer) joinSparse(rows int) (*dataset.Sparse, error) {
	if len(s.sparse) == 0 {
		return nil, nil
	}
	b, err := newSparseBuilder(dataset.Heap{}, rows, nil)
	if err != nil {
		return nil, err
	}
	for _, e := range s.sparse {
		b.count(0, e)
	}
	return b.build(dataset.Heap{}, s.columns.Features[s.columns.FirstSparse():], func(i int, add func(int, *feature.Entries) error) error {
		return add(0, s.sparse[i])
	})
}
