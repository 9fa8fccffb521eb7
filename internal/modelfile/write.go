package modelfile

import (
	"bufio"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"plabatch/internal/model"
)

// A row group or record batch has about so many numbers. A row group has the more, the more names its
// dictionary may have to hold.
const leastBatchCells, mostBatchCells, cellsPerTerm = 1 << 18, 1 << 21, 8

// cachedModels is how many records stay in cache from one column to the next.
const cachedModels = 64

// Writer writes models in the order given, in bounded memory.
type Writer struct {
	table  *table
	buffer *bufio.Writer
	format interface {
		write(rows *column) error
		Close() error
	}
	run               []*model.Model // on their way to pending
	trimmer           model.Trimmer
	pending           *column
	cells, batchCells int
	// nameCells counts the features' names by their size, where each row spells them out.
	nameCells int
}

// NewWriter starts a models file, in Parquet.
func NewWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w, err := newWriter(to, footer)
	if err != nil {
		return nil, err
	}
	w.batchCells = min(max(cellsPerTerm*footer.Terms(), leastBatchCells), mostBatchCells)
	w.format, err = newParquetWriter(w.buffer, w.table.schema)
	return w, err
}

// NewStreamWriter starts an Arrow stream with the columns and footer of a models file.
func NewStreamWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w, err := newWriter(to, footer)
	if err != nil {
		return nil, err
	}
	w.batchCells, w.nameCells = leastBatchCells, footer.NameBytes()/8
	w.format = streamWriter{ipc.NewWriter(w.buffer, ipc.WithSchema(w.table.schema)), w.table.schema}
	return w, nil
}

type streamWriter struct {
	*ipc.Writer
	schema *arrow.Schema
}

func (w streamWriter) write(rows *column) error { return w.Write(rows.batch(w.schema)) }

func newWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	t := newTable(footer)
	err := t.storeFooter(footer)
	return &Writer{table: t, pending: newColumn(t.kind), buffer: bufio.NewWriterSize(to, 1<<16)}, err
}

// Write adds models, the quicker for many at once. It keeps no reference to them.
func (w *Writer) Write(models ...*model.Model) error {
	for _, m := range models {
		trimmed := w.trimmer.Trim(m)
		w.run = append(w.run, trimmed)
		if trimmed != m { // the next one takes its memory
			w.putRun()
			m = trimmed
		}
		w.cells += len(w.table.fields) + 2*len(m.W) + len(m.Sparse) + w.nameCells + len(m.Fill) + len(m.Mistakes) + 3*len(m.Witness)
		if w.cells >= w.batchCells {
			w.putRun()
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	w.putRun()
	return nil
}

// putRun moves the run to the columns. Filling each in turn is much quicker than taking a model at a time.
func (w *Writer) putRun() {
	for some := range slices.Chunk(w.run, cachedModels) {
		for k, f := range w.table.fields {
			to := w.pending.children[k]
			for _, m := range some {
				f.put(to, m)
			}
		}
	}
	w.pending.length += len(w.run)
	clear(w.run)
	w.run = w.run[:0]
}

// Flush writes the models that are waiting.
func (w *Writer) Flush() error {
	if w.cells > 0 {
		if err := w.format.write(w.pending); err != nil {
			return err
		}
		w.pending.reset()
		w.cells = 0
	}
	return w.buffer.Flush()
}

// Close finishes the file or stream, but leaves the io.Writer open.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	w.pending, w.trimmer = nil, model.Trimmer{}
	if err := w.format.Close(); err != nil {
		return err
	}
	return w.buffer.Flush()
}
