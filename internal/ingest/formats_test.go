package ingest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/short"
	"plabatch/internal/store"
)

func formats() map[string]format {
	small := []parquet.WriterProperty{parquet.WithDataPageSize(300), parquet.WithBatchSize(50), parquet.WithDictionaryPageSizeLimit(1000)}
	all := map[string]format{
		"plain":   asParquet(parquet.WithDictionaryDefault(false), parquet.WithStoreDecimalAsInteger(true)),
		"stream":  asStream(),
		"feather": asFeather(ipc.WithLZ4()),
		"zstd":    asStream(ipc.WithZstd()),
		"deltas": asParquet(append(small, parquet.WithDictionaryDefault(false),
			parquet.WithEncodingFor("int32", parquet.Encodings.DeltaBinaryPacked), parquet.WithEncodingFor("int64", parquet.Encodings.DeltaBinaryPacked),
			parquet.WithEncodingFor("float64", parquet.Encodings.ByteStreamSplit), parquet.WithEncodingFor("bool", parquet.Encodings.RLE),
			parquet.WithEncodingFor("label", parquet.Encodings.DeltaByteArray), parquet.WithEncodingFor("id", parquet.Encodings.DeltaLengthByteArray))...),
	}
	codecs := compress.Codecs
	for i, codec := range []compress.Compression{codecs.Uncompressed, codecs.Snappy, codecs.Gzip, codecs.Zstd, codecs.Lz4Raw} {
		all[codec.String()] = asParquet(append(small, parquet.WithCompression(codec), parquet.WithDataPageVersion(parquet.DataPageVersion(i%2)))...)
	}
	return all
}

// randomTable returns columns of every numeric type and list type, and their cells row by row.
func randomTable(rows int, nulls float64) (batch arrow.RecordBatch, cells []float64, labels []string) {
	random, p := rand.New(rand.NewPCG(1, uint64(rows))), arrow.PrimitiveTypes
	types := []arrow.DataType{
		arrow.FixedWidthTypes.Boolean, p.Int8, p.Int16, p.Int32, p.Int64, p.Uint8, p.Uint16, p.Uint32, p.Uint64,
		arrow.FixedWidthTypes.Float16, f32, f64, &arrow.Decimal128Type{Precision: 8, Scale: 2}, &arrow.Decimal128Type{Precision: 30, Scale: 3},
		arrow.ListOf(f32), arrow.LargeListOf(p.Int16), arrow.FixedSizeListOf(7, f64),
	}
	var fields []arrow.Field
	for _, t := range types {
		fields = append(fields, arrow.Field{Name: t.String(), Type: t, Nullable: true})
	}
	fields = append(fields, arrow.Field{Name: "id", Type: text}, arrow.Field{Name: "label", Type: text})
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	var add func(b array.Builder)
	add = func(b array.Builder) {
		list, isList := b.(array.ListLikeBuilder)
		switch null := random.Float64() < nulls; {
		case null && isList:
			b.AppendNull()
			cells = append(cells, slices.Repeat([]float64{nan}, 7)...)
		case null:
			b.AppendNull()
			cells = append(cells, nan)
		case isList:
			list.Append(true)
			for range 7 {
				add(list.ValueBuilder())
			}
		default:
			x := float64(random.IntN(128))
			switch id := b.Type().ID(); {
			case id == arrow.BOOL:
				x = float64(random.IntN(2))
			case id == arrow.INT32 || id == arrow.INT64:
				x = float64(int32(random.Uint32()))
			case id == arrow.UINT32:
				x = float64(random.Uint32())
			case arrow.IsFloating(id) || arrow.IsDecimal(id):
				x = x/4 - 9
			}
			check(b.AppendValueFromString(strconv.FormatFloat(x, 'f', -1, 64)))
			cells = append(cells, x)
		}
	}
	for row := range rows {
		for i := range types {
			add(builder.Field(i))
		}
		labels = append(labels, "class "+strconv.Itoa(random.IntN(3)))
		check(builder.Field(len(types)).AppendValueFromString("r" + strconv.Itoa(row)))
		check(builder.Field(len(types) + 1).AppendValueFromString(labels[row]))
	}
	return builder.NewRecordBatch(), cells, labels
}

func TestEveryTypeInEveryFormat(t *testing.T) {
	for _, nulls := range short.Cut([]float64{0, 0.01, 0.5}, []float64{0.01}) {
		batch, cells, labels := randomTable(1500, nulls)
		for name, write := range formats() {
			t.Run(fmt.Sprint(name, nulls), func(t *testing.T) {
				files := single(t, write(batch.NewSlice(0, 1203), batch.NewSlice(0, 0), batch.NewSlice(1203, 1500)))
				in, got := load(t, files, Request{ID: "id"})
				wantCells(t, got.X, cells...)
				incomplete := []int32{}
				for row, label := range labels {
					wantEqual(t, in.Columns.Labels[0].Values[got.Labels[0][row]], label)
					wantEqual(t, string(got.IDs.At(int64(row))), "r"+strconv.Itoa(row))
					if slices.ContainsFunc(cells[row*got.X.Width:][:got.X.Width], math.IsNaN) {
						incomplete = append(incomplete, int32(row))
					}
				}
				wantEqual(t, got.Incomplete, incomplete)

				var streamed int
				check(streamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Keep: []string{"*"}}, func(b *Batch) error {
					wantCells(t, b.X, cells[streamed*b.X.Width:][:b.X.Rows*b.X.Width]...)
					for i, kept := range b.Kept {
						if want := batch.NewSlice(b.FirstRow, b.FirstRow+int64(b.X.Rows)).Column(i); kept.String() != want.String() {
							t.Errorf("the kept column %s differs", batch.ColumnName(i))
						}
					}
					streamed += b.X.Rows
					return nil
				}))
				wantEqual(t, streamed, 1500)
			})
		}
	}
}

func TestOneTableFromManyWriters(t *testing.T) {
	_, want := load(t, must(store.List(t.Context(), []string{"testdata/same/clean.parquet"})), Request{})
	for _, file := range must(store.List(t.Context(), []string{"testdata/same"})) {
		t.Run(file.Name, func(t *testing.T) {
			_, got := load(t, []store.File{file}, Request{})
			wantCells(t, got.X, cellsOf(want.X)...)
			wantEqual(t, got.Labels, want.Labels)
		})
	}
}

func TestFormsThatOnlyOtherWritersHave(t *testing.T) {
	var want []float64
	for i := range 150 {
		row := []float64{float64(i*2654435761%(1<<32) - 1<<31), float64(i) / 8, float64(i), float64(-i)}
		if i%7 == 1 {
			row[0] = nan
		}
		if i%5 == 1 {
			row[2], row[3] = nan, nan
		}
		want = append(want, row...)
	}
	for _, file := range must(store.List(t.Context(), []string{"testdata/writers"})) {
		t.Run(file.Name, func(t *testing.T) {
			in, got := load(t, []store.File{file}, Request{ID: "id"})
			wantCells(t, got.X, want...)
			wantEqual(t, in.Columns.Labels[0].Values, []string{"a", "b"})
			wantEqual(t, got.Labels[0], slices.Repeat([]uint16{0, 1}, 75))
			wantEqual(t, string(got.IDs.At(149)), "row number 0149")
		})
	}
}

// longVectors returns rows of counting numbers, whose lengths are given by length.
func longVectors(rows int, length func(row int) int) (arrow.RecordBatch, []float64) {
	lists, labels := array.NewListBuilder(memory.DefaultAllocator, f32), array.NewInt8Builder(memory.DefaultAllocator)
	values := lists.ValueBuilder().(*array.Float32Builder)
	var cells []float64
	for row := range rows {
		lists.Append(length(row) > 0)
		labels.Append(int8(row % 2))
		for range length(row) {
			cells = append(cells, float64(len(cells)%5003))
			values.Append(float32(cells[len(cells)-1]))
		}
	}
	return record(column{"v", lists.NewArray()}, column{"label", labels.NewArray()}), cells
}

func TestLargeChunksAreSharedAndLargePagesStreamed(t *testing.T) {
	batch, cells := longVectors(2200, func(int) int { return 501 })
	onePage := []parquet.WriterProperty{parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(1 << 30)}
	for name, write := range map[string]format{
		"dictionary": asParquet(parquet.WithDataPageSize(1 << 16)),
		"arrow":      asStream(),
		"stored":     asParquet(onePage...),
		"snappy":     asParquet(append(onePage, parquet.WithCompression(compress.Codecs.Snappy))...),
		"zstd":       asParquet(append(onePage, parquet.WithCompression(compress.Codecs.Zstd), parquet.WithDataPageVersion(parquet.DataPageV2))...),
	} {
		t.Run(name, func(t *testing.T) {
			_, got := load(t, single(t, write(batch)), Request{})
			wantCells(t, got.X, cells...)
		})
	}
}

func TestRaggedRowIsNamedThoughTheTotalFits(t *testing.T) {
	batch, _ := longVectors(2200, func(row int) int { return 501 + map[int]int{3: -501, 2000: 500}[row] })
	_, _, err := tryLoad(t, single(t, asParquet(parquet.WithDataPageSize(1<<16))(batch)), Request{})
	wantError(t, err, finding.BadValue, "data.parquet", "row 2000", `"v"`, "length 1001")
}

func TestVectors(t *testing.T) {
	label := col("label", i8, `[0, 1, 1]`)
	spark := arrow.StructOf(
		arrow.Field{Name: "type", Type: i8}, arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
		arrow.Field{Name: "indices", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
		arrow.Field{Name: "values", Type: arrow.ListOf(f64), Nullable: true})
	for name, write := range bothFormats {
		t.Run(name, func(t *testing.T) {
			_, got := load(t, single(t, write(record(label, col("v", spark,
				`[null, {"type": 0, "size": 3, "indices": [2], "values": [5]}, {"type": 1, "values": [1, 2, 3]}]`)))), Request{})
			wantCells(t, got.X, nan, nan, nan, 0, 0, 5, 1, 2, 3)

			for want, bad := range map[failure]column{
				{finding.BadValue, `row 1, column "v"`}: col("v", arrow.ListOf(f64), `[[1], [], [2]]`),
				{finding.BadColumn, "empty"}:            col("v", arrow.ListOf(f64), `[null, [], null]`),
				{finding.BadValue, "Spark"}:             col("v", spark, `[null, null, {"type": 0, "size": 3, "indices": [3], "values": [5]}]`),
				{finding.PastLimit, "2000000000"}:       col("v", spark, `[null, null, {"type": 0, "size": 2000000000, "indices": [], "values": []}]`),
			} {
				_, _, err := tryLoad(t, single(t, write(record(label, bad))), Request{})
				wantError(t, err, want.code, want.fact)
			}
		})
	}
}

func TestLargeIntegersKeepEveryDigit(t *testing.T) {
	rows := [][]string{
		{"1", "2", "3", "4"},
		{"9223372036854775807", "18446744073709551615", "5", "-9007199254740993"},
		{"-9223372036854775807", "9007199254740993", "9007199254740995", "6"},
	}
	_, got := load(t, single(t, table(
		col("signed", i64, fmt.Sprintf("[%s, %s, %s]", rows[0][0], rows[1][0], rows[2][0])),
		col("unsigned", arrow.PrimitiveTypes.Uint64, fmt.Sprintf("[%s, %s, %s]", rows[0][1], rows[1][1], rows[2][1])),
		col("list", arrow.ListOf(i64), `[[3, 4], [5, -9007199254740993], [9007199254740995, 6]]`),
		col("label", i8, `[0, 1, 1]`))), Request{})
	for i, want := range slices.Concat(rows...) {
		sum, _ := big.NewFloat(got.X.F64[i]).Int(nil)
		wantEqual(t, sum.Add(sum, big.NewInt(int64(got.X.Residual[i]))).String(), want)
	}
}

func TestNarrowOnlyWhereExact(t *testing.T) {
	p := arrow.PrimitiveTypes
	for dataType, want := range map[arrow.DataType]bool{
		i8: true, p.Uint16: true, f32: true, arrow.FixedWidthTypes.Float16: true,
		p.Int32: false, p.Uint32: false, f64: false, &arrow.Decimal128Type{Precision: 2}: false,
	} {
		_, got := load(t, single(t, table(col("x", dataType, `[1, 2]`), col("c", i64, `[5, 6]`), col("label", i64, `[0, 1]`))), Request{Categorical: []string{"c"}})
		if got.X.IsFloat32() != want || got.X.Residual != nil {
			t.Errorf("%s: narrow is %v", dataType, got.X.IsFloat32())
		}
	}
}

func TestInfinityIsMissingAndAHugeSumIsNot(t *testing.T) {
	_, got := load(t, single(t, table(col("x", f64, `[1e308, 1e308, "Inf", 1]`),
		col("v", arrow.ListOf(f64), `[[1e308, 1e308], [1, 2], [3, 4], [5, "-Inf"]]`), col("label", i8, `[0, 1, 0, 1]`))), Request{})
	wantCells(t, got.X, 1e308, 1e308, 1e308, 1e308, 1, 2, nan, 3, 4, 1, 5, nan)
	wantEqual(t, got.Incomplete, []int32{2, 3})
}

func TestDictionariesThatChangeInAStream(t *testing.T) {
	encoded := &arrow.DictionaryType{IndexType: i8, ValueType: text}
	batch := func(entries, indices string) arrow.RecordBatch {
		return record(col("x", f64, `[1, 2]`), column{"label", array.NewDictionaryArray(encoded, col("", i8, indices).values, col("", text, entries).values)})
	}
	in, got := load(t, single(t, asStream(ipc.WithDictionaryDeltas(true))(
		batch(`["b", "unused"]`, `[0, null]`), batch(`["b", "unused", "c"]`, `[2, 0]`), batch(`["a", null]`, `[0, 1]`))), Request{})
	wantEqual(t, in.Columns.Labels[0].Values, []string{"a", "b", "c"})
	wantEqual(t, got.Labels[0], []uint16{1, 65535, 2, 1, 0, 65535})
}
