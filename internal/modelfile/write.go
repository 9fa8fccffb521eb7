package modelfile

import (
	"bufio"
	"io"

	"plabatch/internal/model"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// batchCells is about how many list elements go into one row group or record batch.
const batchCells = 1 << 17

// Writer writes models in the order given, in bounded memory.
type Writer struct {
	table  *table
	buffer *bufio.Writer
	format interface {
		Write(arrow.RecordBatch) error
		Close() error
	}
	pending *array.RecordBuilder
	cells   int
	// nameCells counts the features' names by their size, since they can be long.
	nameCells int
}

// NewWriter starts a models file, in Parquet.
func NewWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w, err := newWriter(to, footer)
	if err != nil {
		return nil, err
	}
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithCompressionPath(parquet.ColumnPath{"weights", "list", "element"}, compress.Codecs.Uncompressed),
		parquet.WithStats(false),
		parquet.WithDictionaryDefault(false),
		parquet.WithDictionaryPath(parquet.ColumnPath{"features", "list", "element"}, true),
	)
	w.format, err = pqarrow.NewFileWriter(w.table.schema, w.buffer, properties, pqarrow.DefaultWriterProps())
	return w, err
}

// NewStreamWriter starts an Arrow stream with the columns and footer of a models file.
func NewStreamWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	w, err := newWriter(to, footer)
	if err != nil {
		return nil, err
	}
	w.format = ipc.NewWriter(w.buffer, ipc.WithSchema(w.table.schema))
	return w, nil
}

func newWriter(to io.Writer, footer *model.Footer) (*Writer, error) {
	t, err := newTable(footer)
	return &Writer{table: t, pending: t.newBuilder(), buffer: bufio.NewWriterSize(to, 1<<16), nameCells: footer.NameBytes() / 16}, err
}

// Write adds models. It keeps no reference to them.
func (w *Writer) Write(models ...*model.Model) error {
	for _, m := range models {
		m = m.Trimmed()
		w.table.append(w.pending, m)
		w.cells += len(w.table.fields) + len(m.W) + 2*len(m.Sparse) + w.nameCells + len(m.Fill) + len(m.Mistakes) + 3*len(m.Witness)
		if w.cells >= batchCells {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush writes the models that are waiting.
func (w *Writer) Flush() error {
	if w.cells > 0 {
		if err := w.format.Write(w.pending.NewRecordBatch()); err != nil {
			return err
		}
		w.cells = 0
	}
	return w.buffer.Flush()
}

// Close finishes the file or stream, but leaves the io.Writer open.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	if err := w.format.Close(); err != nil {
		return err
	}
	return w.buffer.Flush()
}
