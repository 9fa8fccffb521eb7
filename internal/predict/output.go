package predict

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/store"
)

const (
	formatVersion = "1"
	// A row group is held in memory until it reaches one of these.
	groupRows      = 1 << 17
	groupCells     = 1 << 21 // rows times labels
	groupKeptBytes = 32 << 20
	// pageBytes is small enough for a page to stay in the CPU's cache while it is copied.
	pageBytes = 120 << 10
)

// rowGroup is some rows of the output.
type rowGroup struct {
	rows      int
	kept      [][]arrow.Array // for each column, its pieces
	keptBytes uint64
	classes   [][]uint16  // for each label; dataset.NoClass is null
	scores    [][]float64 // likewise; NaN is null
}

func newRowGroup(kept, labels int) *rowGroup {
	g := &rowGroup{kept: make([][]arrow.Array, kept)}
	for range labels {
		rows := max(1, min(groupRows, groupCells/labels))
		g.classes, g.scores = append(g.classes, make([]uint16, rows)), append(g.scores, make([]float64, rows))
	}
	return g
}

// room returns how many more rows fit.
func (g *rowGroup) room() int {
	if g.keptBytes >= groupKeptBytes {
		return 0
	}
	return len(g.scores[0]) - g.rows
}

// extend adds the rows from..to of the kept columns, whose classes and scores are in place.
func (g *rowGroup) extend(kept []arrow.Array, from, to int) {
	g.rows += to - from
	for i, column := range kept {
		g.kept[i] = append(g.kept[i], array.NewSlice(column, int64(from), int64(to)))
		g.keptBytes += column.Data().SizeInBytes()
	}
}

// output writes a predictions file.
type output struct {
	classes []arrow.Array // of each label, in its own type
	file    *pqarrow.FileWriter
}

func newOutput(to io.Writer, kept []arrow.Field, labels []dataset.Column) (*output, error) {
	o, fields := new(output), slices.Clone(kept)
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDataPageSize(pageBytes)}
	for _, label := range labels {
		classes, err := ingest.Values(label)
		if err != nil {
			return nil, err
		}
		prediction, score := label.Name+"_prediction", label.Name+"_score"
		if at := slices.IndexFunc(kept, func(f arrow.Field) bool { return f.Name == prediction || f.Name == score }); at >= 0 {
			return nil, fmt.Errorf("cannot keep the column %q: predict writes one of that name", kept[at].Name)
		}
		o.classes = append(o.classes, classes)
		fields = append(fields,
			arrow.Field{Name: prediction, Type: classes.DataType(), Nullable: true},
			arrow.Field{Name: score, Type: arrow.PrimitiveTypes.Float64, Nullable: true})
		// Scores seldom repeat and do not compress, and no reader can skip rows by the range of either column.
		properties = append(properties,
			parquet.WithDictionaryFor(score, false), parquet.WithCompressionFor(score, compress.Codecs.Uncompressed),
			parquet.WithStatsFor(score, false), parquet.WithStatsFor(prediction, false))
	}
	for i := range fields {
		if fields[i].Type.ID() == arrow.DURATION { // Parquet has only the count of its units
			fields[i].Type = arrow.PrimitiveTypes.Int64
		}
		if _, err := pqarrow.ToParquet(arrow.NewSchema(fields[i:i+1], nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return nil, fmt.Errorf("cannot write the column %q, of type %s, as Parquet", fields[i].Name, fields[i].Type)
		}
	}
	schema := arrow.NewSchema(fields, new(arrow.NewMetadata([]string{store.PredictionsKey}, []string{formatVersion})))
	var err error
	o.file, err = pqarrow.NewFileWriter(schema, to, parquet.NewWriterProperties(properties...),
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	return o, err
}

// write writes a row group, unless it has no rows, and empties it.
func (o *output) write(ctx context.Context, g *rowGroup) error {
	if g.rows == 0 {
		return nil
	}
	columns := slices.Clone(g.kept)
	for i, classes := range o.classes {
		predictions, err := lookUp(ctx, classes, g.classes[i][:g.rows])
		if err != nil {
			return err
		}
		scores := nullable(arrow.PrimitiveTypes.Float64, g.scores[i][:g.rows], math.IsNaN)
		columns = append(columns, []arrow.Array{predictions}, []arrow.Array{scores})
	}
	if err := o.file.NewRowGroupChecked(); err != nil {
		return err
	}
	for _, pieces := range columns {
		for i, piece := range pieces {
			if data := piece.Data(); data.DataType().ID() == arrow.DURATION {
				pieces[i] = array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int64, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()))
			}
		}
		if err := o.file.WriteColumnChunked(arrow.NewChunked(pieces[0].DataType(), pieces), 0, int64(g.rows)); err != nil {
			return err
		}
	}
	clear(g.kept)
	g.rows, g.keptBytes = 0, 0
	return nil
}

// lookUp returns the classes at some places. Parquet stores the usual types by dictionary, and
// handing it one saves it hashing every row.
func lookUp(ctx context.Context, classes arrow.Array, places []uint16) (arrow.Array, error) {
	indices := nullable(arrow.PrimitiveTypes.Uint16, places, func(place uint16) bool { return place == dataset.NoClass })
	if kind := classes.DataType(); arrow.IsSignedInteger(kind.ID()) || kind.ID() == arrow.STRING {
		return array.NewDictionaryArray(&arrow.DictionaryType{IndexType: indices.DataType(), ValueType: kind}, indices, classes), nil
	}
	return compute.TakeArray(ctx, classes, indices)
}

// nullable returns a view of values as an Arrow array.
func nullable[T dataset.Plain](kind arrow.DataType, values []T, isNull func(T) bool) arrow.Array {
	var validity *memory.Buffer
	nulls := 0
	if first := slices.IndexFunc(values, isNull); first >= 0 {
		bits := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(len(values)))))
		for i := first; i < len(values); i++ {
			if isNull(values[i]) {
				bitutil.ClearBit(bits, i)
				nulls++
			}
		}
		validity = memory.NewBufferBytes(bits)
	}
	buffers := []*memory.Buffer{validity, memory.NewBufferBytes(dataset.Bytes(values))}
	return array.MakeFromData(array.NewData(kind, len(values), buffers, nil, nulls, 0))
}
