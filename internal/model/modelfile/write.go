package modelfile

import (
	"bufio"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
)

// A row group or record batch has about so many numbers. A row group has the more, the more names its
// dictionary may have to hold.
const minBatchCells, maxBatchCells, cellsPerTerm = 1 << 18, 1 << 21, 8

// Writer writes models in the order given, in bounded memory.
type Writer struct {
	table  *table
	buffer *bufio.Writer
	// writeRows writes a batch, and finish what follows the last.
	writeRows func(rows *tablefile.Column) error
	finish    func() error

	run               []*model.Model // on their way to pending
	trimmer           model.Trimmer
	pending           *tablefile.Column
	cells, batchCells int
	// nameCells counts the features' names by their size, where each row spells them out.
	nameCells int
}

// NewWriter starts a models file, in Parquet.
func NewWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w := newWriter(to, footer)
	w.batchCells = min(max(cellsPerTerm*footer.Terms(), minBatchCells), maxBatchCells)
	file, err := tablefile.NewParquetWriter(w.buffer, w.table.schema, "weights.list.element", "predictor.weights.list.element")
	w.writeRows, w.finish = file.WriteRows, func() error { return closeParquet(file, footer) }
	return w, err
}

// NewStreamWriter starts an Arrow stream with the columns and footer of a models file.
func NewStreamWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w := newWriter(to, footer)
	w.batchCells, w.nameCells = minBatchCells, footer.NameBytes()/8
	schema, err := streamSchema(w.table.schema, footer)
	if err != nil {
		return nil, err
	}
	stream := ipc.NewWriter(w.buffer, ipc.WithSchema(schema))
	w.writeRows, w.finish = func(rows *tablefile.Column) error { return stream.Write(rows.Batch(schema)) }, stream.Close
	return w, nil
}

func newWriter(to io.Writer, footer *model.Footer) *Writer {
	t := newTable(footer)
	return &Writer{table: t, pending: tablefile.NewColumn(t.Type), buffer: bufio.NewWriterSize(to, 1<<16)}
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

// putRun moves the run to the columns.
func (w *Writer) putRun() {
	tablefile.AddRecords(w.pending, w.table.fields, w.run)
	clear(w.run)
	w.run = w.run[:0]
}

// Flush writes the models that are waiting.
func (w *Writer) Flush() error {
	if w.cells > 0 {
		if err := w.writeRows(w.pending); err != nil {
			return err
		}
		w.pending.Reset()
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
	if err := w.finish(); err != nil {
		return err
	}
	return w.buffer.Flush()
}
