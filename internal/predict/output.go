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
	// A row group is held in memory until it has this many rows or bytes.
	groupRows  = 1 << 20
	groupBytes = 32 << 20
)

// results is some rows of the output.
type results struct {
	kept    []arrow.Array
	classes [][]uint16  // for each label; dataset.NoClass is null
	scores  [][]float64 // likewise; NaN is null
}

// output writes a predictions file.
type output struct {
	schema  *arrow.Schema
	classes []arrow.Array // of each label, in its own type
	file    *pqarrow.FileWriter
}

func newOutput(to io.Writer, kept []arrow.Field, labels []dataset.Column) (*output, error) {
	o, fields := new(output), slices.Clone(kept)
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithMaxRowGroupLength(groupRows)}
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
		// Scores seldom repeat and do not compress.
		properties = append(properties, parquet.WithDictionaryFor(score, false), parquet.WithCompressionFor(score, compress.Codecs.Uncompressed))
	}
	o.schema = arrow.NewSchema(fields, new(arrow.NewMetadata([]string{store.PredictionsKey}, []string{formatVersion})))
	var err error
	o.file, err = pqarrow.NewFileWriter(o.schema, to, parquet.NewWriterProperties(properties...),
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	return o, err
}

func (o *output) write(ctx context.Context, r *results) error {
	columns := slices.Clone(r.kept)
	for i, classes := range o.classes {
		places := nullable(arrow.PrimitiveTypes.Uint16, r.classes[i], func(class uint16) bool { return class == dataset.NoClass })
		predictions, err := compute.TakeArray(ctx, classes, places)
		if err != nil {
			return err
		}
		columns = append(columns, predictions, nullable(arrow.PrimitiveTypes.Float64, r.scores[i], math.IsNaN))
	}
	if o.file.RowGroupTotalBytesWritten() >= groupBytes {
		if err := o.file.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	return o.file.WriteBuffered(array.NewRecordBatch(o.schema, columns, int64(len(r.scores[0]))))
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
