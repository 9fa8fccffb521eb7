package tablefile

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/store"
)

// CSVWriter writes record batches for a spreadsheet. A null is empty, and a list, a map or a struct is JSON.
type CSVWriter struct {
	to     io.Writer
	csv    *csv.Writer
	schema *arrow.Schema // until the header is written
}

// NewCSVWriter returns a writer of batches with a schema.
func NewCSVWriter(to io.Writer, schema *arrow.Schema) *CSVWriter {
	return &CSVWriter{to, csv.NewWriter(to), schema}
}

var plainNumber = regexp.MustCompile(`^[-+]?\d*\.?\d+([eE][-+]?\d+)?$`)

// asText puts an apostrophe before a cell that a spreadsheet would run as a formula.
func asText(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 && !plainNumber.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

func (w *CSVWriter) writeHeader() error {
	if w.schema == nil {
		return nil
	}
	var names []string
	for _, field := range w.schema.Fields() {
		names = append(names, asText(field.Name))
	}
	w.schema = nil
	if _, err := io.WriteString(w.to, store.ByteOrderMark); err != nil {
		return err
	}
	return w.csv.Write(names)
}

// Write writes a batch.
func (w *CSVWriter) Write(batch arrow.RecordBatch) error {
	err, cells := w.writeHeader(), make([]string, batch.NumCols())
	for row := 0; row < int(batch.NumRows()) && err == nil; row++ {
		for i, column := range batch.Columns() {
			switch t, isTimestamp := column.DataType().(*arrow.TimestampType); {
			case column.IsNull(row):
				cells[i] = ""
			case arrow.IsFloating(column.DataType().ID()):
				cells[i] = strings.TrimPrefix(column.ValueStr(row), "+")
			case isTimestamp && t.TimeZone == "": // Arrow takes it for UTC
				cells[i] = strings.TrimSuffix(column.ValueStr(row), "Z")
			default:
				cells[i] = asText(column.ValueStr(row))
			}
		}
		err = w.csv.Write(cells)
	}
	return err
}

// Close flushes the rows, and leaves the io.Writer open.
func (w *CSVWriter) Close() error {
	if err := w.writeHeader(); err != nil {
		return err
	}
	w.csv.Flush()
	return w.csv.Error()
}
