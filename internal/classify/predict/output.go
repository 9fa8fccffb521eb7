package predict

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/store"
)

const (
	formatVersion = "1"
	// pageBytes is small enough for a page to stay in the CPU's cache while it is copied.
	pageBytes = 120 << 10
)

// writer writes predictions, to exactly one of a Parquet file and a sink.
type writer struct {
	file   *pqarrow.FileWriter
	sink   Sink
	schema *arrow.Schema

	kept                      int
	classes                   []arrow.Array // of each label, in its own type
	probabilities, allClasses bool
	reasons                   reasons // empty, for row groups to copy
}

func newWriter(to Output, kept []arrow.Field, p *Predictor) (w *writer, err error) {
	w = &writer{kept: len(kept), probabilities: p.Settings.Folds > 0, allClasses: to.AllClasses}
	if w.reasons, err = p.newReasons(to.Explain); err != nil {
		return nil, err
	}
	fields := slices.Clone(kept)
	for i := range fields {
		fields[i].Type = storedType(fields[i].Type)
	}
	for _, at := range p.Labels {
		label := p.Columns.Labels[at]
		classes, err := ingest.Values(label)
		if err != nil {
			return nil, err
		}
		w.classes = append(w.classes, asStored(classes))
		for _, field := range w.fieldsOf(label.Name, storedType(classes.DataType())) {
			if slices.ContainsFunc(kept, func(f arrow.Field) bool { return f.Name == field.Name }) {
				return nil, finding.BadColumn.Errorf("cannot keep the column %q: predict writes one of that name", field.Name)
			}
			fields = append(fields, field)
		}
	}
	w.schema = arrow.NewSchema(fields, new(arrow.NewMetadata([]string{store.PredictionsKey}, []string{formatVersion})))
	if to.Parquet == nil {
		w.sink = to.Open(w.schema)
		return w, nil
	}
	return w, w.openParquet(to.Parquet)
}

func (w *writer) openParquet(to io.Writer) (err error) {
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDataPageSize(pageBytes)}
	for i, field := range w.schema.Fields() {
		if _, err := pqarrow.ToParquet(arrow.NewSchema([]arrow.Field{field}, nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return finding.BadColumn.Errorf("cannot write the column %q, of type %s, as Parquet", field.Name, field.Type)
		}
		if i < w.kept {
			continue
		}
		// Statistics cannot help a reader skip predictions, and scores seldom repeat and do not compress.
		properties = append(properties, parquet.WithStatsFor(field.Name, false))
		if !strings.HasSuffix(field.Name, "_prediction") {
			properties = append(properties, parquet.WithDictionaryFor(field.Name, false), parquet.WithCompressionFor(field.Name, compress.Codecs.Uncompressed))
		}
	}
	w.file, err = pqarrow.NewFileWriter(w.schema, to, parquet.NewWriterProperties(properties...), pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	return err
}

func (w *writer) fieldsOf(label string, class arrow.DataType) []arrow.Field {
	fields := []arrow.Field{
		{Name: label + "_prediction", Type: class, Nullable: true},
		{Name: label + "_score", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	}
	if w.probabilities {
		fields = append(fields, arrow.Field{Name: label + "_probability", Type: arrow.PrimitiveTypes.Float64, Nullable: true})
	}
	if w.allClasses {
		fields = append(fields, arrow.Field{Name: label + "_probabilities", Type: arrow.MapOf(class, arrow.PrimitiveTypes.Float64), Nullable: true})
	}
	if w.reasons.count > 0 {
		fields = append(fields, arrow.Field{Name: label + "_reasons", Type: arrow.ListOf(reasonType), Nullable: true})
	}
	return fields
}

// storedType turns a duration into the count of its units, which is all that Parquet has.
func storedType(kind arrow.DataType) arrow.DataType {
	if kind.ID() == arrow.DURATION {
		return arrow.PrimitiveTypes.Int64
	}
	return kind
}

func asStored(values arrow.Array) arrow.Array {
	if data := values.Data(); data.DataType().ID() == arrow.DURATION {
		return array.MakeFromData(array.NewData(storedType(data.DataType()), data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()))
	}
	return values
}

func (w *writer) newRowGroup() *rowGroup {
	cells := len(w.classes) * (1 + min(w.reasons.count, 1024))
	if w.allClasses {
		for _, classes := range w.classes {
			cells += classes.Len()
		}
	}
	g := &rowGroup{maxRows: max(1, min(groupRows, groupCells/cells)), kept: make([][]arrow.Array, w.kept)}
	for _, classes := range w.classes {
		columns := predictionColumns{calibrated: w.probabilities, reasons: w.reasons}
		if w.allClasses {
			columns.width = classes.Len()
		}
		g.labels = append(g.labels, columns)
	}
	return g
}

// write writes a row group, unless it has no rows, and empties it.
func (w *writer) write(ctx context.Context, g *rowGroup) error {
	if g.rows == 0 {
		return nil
	}
	columns := slices.Clone(g.kept)
	for _, pieces := range columns {
		for i, piece := range pieces {
			pieces[i] = asStored(piece)
		}
	}
	for i, classes := range w.classes {
		predictions, err := g.labels[i].arrays(ctx, g.rows, classes, w.file != nil)
		if err != nil {
			return err
		}
		if a := &g.labels[i]; a.reasons.count > 0 {
			predictions = append(predictions, a.reasons.array(a.scores[:g.rows]))
		}
		columns = slices.AppendSeq(columns, slices.Chunk(predictions, 1))
	}
	rows := int64(g.rows)
	clear(g.kept)
	g.rows, g.keptBytes = 0, 0
	if w.sink != nil {
		return w.writeBatch(columns, rows)
	}
	if err := w.file.NewRowGroupChecked(); err != nil {
		return err
	}
	for _, pieces := range columns {
		if err := w.file.WriteColumnChunked(arrow.NewChunked(pieces[0].DataType(), pieces), 0, rows); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeBatch(columns [][]arrow.Array, rows int64) (err error) {
	whole := make([]arrow.Array, len(columns))
	for i, pieces := range columns {
		if whole[i], err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			return err
		}
	}
	return w.sink.Write(array.NewRecordBatch(w.schema, whole, rows))
}

func (w *writer) close() error {
	if w.sink != nil {
		return w.sink.Close()
	}
	return w.file.Close()
}
