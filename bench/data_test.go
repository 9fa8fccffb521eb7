// Package bench holds the benchmarks that bench/gate compares. The gate starts them many times, so
// each makes its own data, quickly and from a fixed seed.
package bench

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/csv"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/arena"
)

// shape describes normal features, and label columns that each follow a random plane.
type shape struct {
	rows, width, labels int
	narrow              bool    // float32
	gap                 float64 // rows nearer than this to the first plane are drawn again
	noise               float64 // the share of labels that are flipped
}

type sample struct {
	x      dataset.Matrix
	labels [][]uint16
	planes []dataset.Plane
}

func (s shape) draw(b *testing.B, seed uint64) *sample {
	random := rand.New(rand.NewPCG(seed, 0))
	x, err := dataset.NewMatrix(dataset.Heap{}, s.rows, s.width, s.narrow)
	check(b, err)
	drawn := &sample{x: x}
	for range s.labels {
		w := make([]float64, s.width)
		for j := range w {
			w[j] = random.NormFloat64() / math.Sqrt(float64(s.width))
		}
		drawn.planes = append(drawn.planes, dataset.Plane{W: w, Bias: random.Float64() - 0.5})
		drawn.labels = append(drawn.labels, make([]uint16, s.rows))
	}
	row := make([]float64, s.width)
	for i := 0; i < s.rows; {
		for j := range row {
			row[j] = random.NormFloat64()
			if s.narrow {
				x.F32[i*s.width+j] = float32(row[j])
			} else {
				x.F64[i*s.width+j] = row[j]
			}
		}
		if math.Abs(score(drawn.planes[0], row)) < s.gap {
			continue
		}
		for k, plane := range drawn.planes {
			if (score(plane, row) > 0) != (random.Float64() < s.noise) {
				drawn.labels[k][i] = 1
			}
		}
		i++
	}
	return drawn
}

func score(plane dataset.Plane, row []float64) float64 {
	sum := plane.Bias
	for j, w := range plane.W {
		sum += w * row[j]
	}
	return sum
}

func (s *sample) task(label int) dataset.Task {
	return dataset.Task{Labels: s.labels[label], Positive: 1, Negative: dataset.Rest}
}

// classes returns the number that each row's labels spell in binary.
func (s *sample) classes() []uint16 {
	classes := make([]uint16, s.x.Rows)
	for label, bits := range s.labels {
		for i, bit := range bits {
			classes[i] |= bit << label
		}
	}
	return classes
}

func (s *sample) allRows(b *testing.B) []int32 {
	rows, err := dataset.Sequence(dataset.Heap{}, s.x.Rows)
	check(b, err)
	return rows
}

func (s *sample) examples(b *testing.B, label int) []dataset.Example {
	rows := s.allRows(b)
	return s.task(label).Append(make([]dataset.Example, 0, len(rows)), rows, rows)
}

// layout says how a sample is stored.
type layout struct {
	vector bool // one list column, in place of a column for each feature
	csv    bool // in place of Parquet
	groups int  // the number of values in the column "store"
	copies int  // of the file, which is quicker to make than one large file
}

// batch has one label column: a boolean, or the classes of a sample that has several labels.
func (l layout) batch(s *sample) arrow.RecordBatch {
	fields := []arrow.Field{{Name: "label", Type: arrow.FixedWidthTypes.Boolean}, {Name: "store", Type: arrow.BinaryTypes.String}}
	if len(s.labels) > 1 {
		fields[0].Type = arrow.PrimitiveTypes.Uint16
	}
	if l.vector {
		fields = append(fields, arrow.Field{Name: "embedding", Type: arrow.FixedSizeListOf(int32(s.x.Width), arrow.PrimitiveTypes.Float32)})
	} else {
		for j := range s.x.Width {
			fields = append(fields, arrow.Field{Name: fmt.Sprint("f", j), Type: arrow.PrimitiveTypes.Float64, Nullable: true})
		}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i, class := range s.classes() {
		switch label := builder.Field(0).(type) {
		case *array.BooleanBuilder:
			label.Append(class == 1)
		case *array.Uint16Builder:
			label.Append(class)
		}
		builder.Field(1).(*array.StringBuilder).Append(fmt.Sprint("store-", i%l.groups))
		if list, ok := builder.Field(2).(*array.FixedSizeListBuilder); ok {
			list.Append(true)
			list.ValueBuilder().(*array.Float32Builder).AppendValues(s.x.Slice(i, i+1).F32, nil)
			continue
		}
		for j, value := range s.x.Row(i, nil) {
			builder.Field(2 + j).(*array.Float64Builder).Append(value)
		}
	}
	return builder.NewRecordBatch()
}

// write returns a folder of files. Parquet has Snappy and dictionaries, as most writers make it.
func (l layout) write(b *testing.B, s *sample) string {
	var file bytes.Buffer
	batch, extension := l.batch(s), "parquet"
	if l.csv {
		extension = "csv"
		writer := csv.NewWriter(&file, batch.Schema(), csv.WithHeader(true))
		check(b, errors.Join(writer.Write(batch), writer.Flush()))
	} else {
		table := array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch})
		properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
		check(b, pqarrow.WriteTable(table, &file, table.NumRows(), properties, pqarrow.DefaultWriterProps()))
	}

	folder := b.TempDir()
	for i := range l.copies {
		check(b, os.WriteFile(filepath.Join(folder, fmt.Sprintf("part-%02d.%s", i, extension)), file.Bytes(), 0o600))
	}
	return folder
}

func newMemory(b *testing.B) *arena.Memory {
	m := arena.NewMemory(1 << 30)
	b.Cleanup(func() { check(b, m.Close()) })
	return m
}

// repeat times work after one untimed call. The gate's runs are so short that the first call's page
// faults would swamp them.
func repeat(b *testing.B, work func()) {
	work()
	for b.Loop() {
		work()
	}
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}
