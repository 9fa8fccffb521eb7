package columnar

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// floatBatches has 16 million float32 values in batches of up to 65,536 rows: in columns, or in one of vectors.
func floatBatches(columns, length int) (batches []arrow.RecordBatch) {
	t := arrow.PrimitiveTypes.Float32
	if length > 1 {
		t = arrow.FixedSizeListOf(int32(length), t)
	}
	fields, random := make([]arrow.Field, columns), rand.New(rand.NewPCG(1, 2))
	for i := range fields {
		fields[i] = member(fmt.Sprint("f", i), t)
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for left := 1 << 24 / (columns * length); left > 0; left -= 1 << 16 {
		for _, b := range builder.Fields() {
			rows := min(left, 1<<16)
			if lists, ok := b.(*array.FixedSizeListBuilder); ok {
				for range rows {
					lists.Append(true)
				}
				b = lists.ValueBuilder()
			}
			for range rows * length {
				b.(*array.Float32Builder).Append(float32(random.NormFloat64()))
			}
		}
		batches = append(batches, builder.NewRecordBatch())
	}
	return batches
}

func readWithCursors(from *io.SectionReader, to []float32) {
	f := must(new(Catalogue).Layout(from))
	r := f.Reader(from, false)
	for part := range f.Parts {
		for field := range f.Fields {
			numbers := Numbers[float32]{Cursor: must(r.Cursor(part, field, 0)), Type: f.Fields[field].Type}
			for b := must(numbers.Next(len(to))); b.Slots > 0; b = must(numbers.Next(len(to))) {
				check(numbers.convert(b, to, 0))
			}
			numbers.Close()
		}
	}
}

func readWithArrowIPC(from *io.SectionReader, to []float32) {
	for reader := must(ipc.NewReader(from)); reader.Next(); {
		for _, column := range reader.RecordBatch().Columns() {
			if lists, ok := column.(*array.FixedSizeList); ok {
				column = lists.ListValues()
			}
			for values := column.(*array.Float32).Float32Values(); len(values) > 0; {
				values = values[copy(to, values):]
			}
		}
	}
}

func readWithArrowParquet(from *io.SectionReader, to []float32) {
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	reader := must(file.NewParquetReader(from, file.WithReadProps(properties)))
	definitions, repetitions := make([]int16, len(to)), make([]int16, len(to))
	for group := range reader.NumRowGroups() {
		for i := range reader.MetaData().NumColumns() {
			column := must(reader.RowGroup(group).Column(i)).(*file.Float32ColumnChunkReader)
			for column.HasNext() {
				_, _, err := column.ReadBatch(int64(len(to)), to, definitions, repetitions)
				check(err)
			}
			check(column.Close())
		}
	}
}

// BenchmarkReaders compares this package with Arrow's readers, at turning a file into blocks of numbers.
func BenchmarkReaders(b *testing.B) {
	type reader func(*io.SectionReader, []float32)
	for _, shape := range [][2]int{{32, 1}, {1, 384}} {
		batches := floatBatches(shape[0], shape[1])
		for _, format := range []struct {
			name    string
			content []byte
			arrows  reader
		}{
			{"parquet", asParquet(batches, parquet.WithCompression(compress.Codecs.Snappy)), readWithArrowParquet},
			{"ipc", asStream(batches), readWithArrowIPC},
			{"ipc-lz4", asStream(batches, ipc.WithLZ4()), readWithArrowIPC},
		} {
			path := filepath.Join(b.TempDir(), "data")
			check(os.WriteFile(path, format.content, 0o600))
			opened := must(os.Open(path))
			for i, read := range []reader{readWithCursors, format.arrows} {
				b.Run(fmt.Sprintf("%dx%d/%s/%s", shape[0], shape[1], format.name, []string{"plabatch", "arrow"}[i]), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						read(io.NewSectionReader(opened, 0, int64(len(format.content))), make([]float32, BlockSlots))
					}
				})
			}
			check(opened.Close())
		}
	}
}
