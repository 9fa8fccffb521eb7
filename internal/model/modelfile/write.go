package modelfile

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
)

// The number of values in a row group or record batch. Row groups grow with the vocabulary, to amortise their
// dictionaries.
const minBatchCells, maxBatchCells, cellsPerTerm = 1 << 18, 1 << 21, 8

// Writer writes models in the order given, in bounded memory.
type Writer struct {
	layout *layout
	buffer *bufio.Writer
	// writeRows writes a batch, and finish writes the trailer.
	writeRows func(rows *tablefile.Column) error
	finish    func() error

	rows              []Row // a buffer
	footer            *model.Footer
	trimmer           model.Trimmer
	pending           *tablefile.Column
	cells, batchCells int
	// nameCells is the size of a row's feature names in cells, if they are not dictionary-encoded.
	nameCells int
}

// NewWriter starts a models file, in Parquet.
func NewWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w := newWriter(to, footer)
	w.batchCells = min(max(cellsPerTerm*footer.Terms(), minBatchCells), maxBatchCells)
	file, err := tablefile.NewParquetWriter(w.buffer, w.layout.schema, "weights.list.element", "predictor.weights.list.element")
	w.writeRows, w.finish = file.WriteRows, func() error { return closeParquet(file, footer) }
	return w, err
}

// NewStreamWriter starts an Arrow stream with the columns and footer of a models file.
func NewStreamWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w := newWriter(to, footer)
	w.batchCells, w.nameCells = minBatchCells, footer.NameBytes()/8
	schema, err := streamSchema(w.layout.schema, footer)
	if err != nil {
		return nil, err
	}
	stream := ipc.NewWriter(w.buffer, ipc.WithSchema(schema))
	w.writeRows, w.finish = func(rows *tablefile.Column) error { return stream.Write(rows.Batch(schema)) }, stream.Close
	return w, nil
}

func newWriter(to io.Writer, footer *model.Footer) *Writer {
	t := newLayout(footer)
	return &Writer{layout: t, footer: footer, pending: tablefile.NewColumn(t.Type), buffer: bufio.NewWriterSize(to, 1<<16)}
}

// Write adds classifiers, and keeps no reference to them. Large calls are faster.
func (w *Writer) Write(classifiers ...*model.Classifier) error {
	rows := w.rows[:0]
	for _, c := range classifiers {
		if len(c.Models) > 0 {
			rows = AppendRows(rows, w.footer, c, c.Models)
		}
	}
	defer clear(rows)
	w.rows = rows
	added := 0
	for i := range rows {
		m := &rows[i]
		trimmed := w.trimmer.Trim(&m.Model)
		isTrimmed := trimmed != &m.Model
		m.Model = *trimmed
		w.cells += len(w.layout.fields) + 2*len(m.W) + len(m.Sparse) + w.nameCells + len(m.Fill) + len(m.Mistakes) + 3*len(m.Witness)
		// The next Trim overwrites this model's buffers.
		if isTrimmed || w.cells >= w.batchCells || i == len(rows)-1 {
			tablefile.AddRecords(w.pending, w.layout.fields, rows[added:i+1])
			added = i + 1
		}
		if w.cells >= w.batchCells {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteFile writes a whole models file, in Parquet.
func WriteFile(to io.Writer, f *model.File) error {
	w, err := NewWriter(to, f.Footer)
	for some := range slices.Chunk(f.Classifiers, 256) {
		if err == nil {
			err = w.Write(some...)
		}
	}
	if err != nil {
		return err
	}
	return w.Close()
}

// Flush writes the buffered models.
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

// JSON yields each row as an object with the columns of a models file, in their order. An
// infinite number is the string "+Inf" or "-Inf", since JSON has no other way to hold it.
func JSON(f *model.Footer, all []Row) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		t := newLayout(f)
		for some := range slices.Chunk(all, batchRows(f)) {
			rows := tablefile.NewColumn(t.Type)
			tablefile.AddRecords(rows, t.fields, some)
			batch := rows.Batch(t.schema)
			for i := range some {
				object := []byte{'{'}
				for k, column := range batch.Columns() {
					value, err := json.Marshal(column.GetOneForMarshal(i))
					if err != nil {
						yield(nil, err)
						return
					}
					object = append(strconv.AppendQuote(object, t.fields[k].Name), ':')
					object = append(append(object, value...), ',')
				}
				object[len(object)-1] = '}'
				if !yield(object, nil) {
					return
				}
			}
		}
	}
}
