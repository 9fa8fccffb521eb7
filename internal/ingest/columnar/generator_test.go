package columnar

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func readerOf(t *testing.T, content []byte) *Reader {
	t.Helper()
	f, err := new(Catalogue).Layout(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return f.Reader(bytes.NewReader(content), false)
}

// generator makes files of random types, values, encodings and codecs.
type generator struct {
	*rand.Rand
	ipc   bool
	nulls float64
	rows  int // of a part, roughly
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) scalars() []arrow.DataType {
	p, f, b := arrow.PrimitiveTypes, arrow.FixedWidthTypes, arrow.BinaryTypes
	types := []arrow.DataType{
		f.Boolean, p.Int8, p.Int16, p.Int32, p.Int64, p.Uint8, p.Uint16, p.Uint32, p.Uint64, f.Float16, p.Float32, p.Float64,
		&arrow.Decimal128Type{Precision: 8, Scale: 2}, &arrow.Decimal128Type{Precision: 16, Scale: 3},
		&arrow.Decimal128Type{Precision: 30, Scale: 4}, &arrow.Decimal256Type{Precision: 50, Scale: 2},
		b.String, b.LargeString, b.Binary, b.LargeBinary, &arrow.FixedSizeBinaryType{ByteWidth: 3},
		f.Date32, f.Time32ms, f.Time64us, f.Time64ns, f.Timestamp_ms, f.Timestamp_ns, &arrow.TimestampType{Unit: arrow.Microsecond},
		extensions.NewUUIDType(), &arrow.DictionaryType{IndexType: p.Int32, ValueType: b.String},
	}
	if g.ipc {
		types = append(types, arrow.Null, b.StringView, b.BinaryView, f.Date64, f.Time32s, f.Timestamp_s, f.Duration_ms, extensions.NewBool8Type(),
			&arrow.Decimal32Type{Precision: 8, Scale: 2}, &arrow.Decimal64Type{Precision: 16, Scale: 2},
			&arrow.DictionaryType{IndexType: p.Int16, ValueType: p.Float64})
	}
	return types
}

func (g *generator) dataType(depth int) arrow.DataType {
	if depth == 0 {
		return pick(g, g.scalars()...)
	}
	inner := g.dataType(g.IntN(depth))
	choices := []arrow.DataType{
		arrow.ListOf(inner), arrow.LargeListOf(inner), arrow.MapOf(pick[arrow.DataType](g, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32), inner),
		arrow.StructOf(arrow.Field{Name: "a", Type: inner, Nullable: true}, arrow.Field{Name: "b", Type: g.dataType(g.IntN(depth)), Nullable: true}),
	}
	if _, extension := inner.(arrow.ExtensionType); depth == 1 && !extension {
		choices = append(choices, arrow.FixedSizeListOf(3, inner))
	}
	if g.ipc {
		choices = append(choices, arrow.ListViewOf(inner), arrow.LargeListViewOf(inner))
	}
	return pick(g, choices...)
}

func (g *generator) bytes(n int) []byte {
	raw := make([]byte, n)
	for i := range raw {
		raw[i] = byte(g.Uint32())
	}
	return raw
}

// text spells a random scalar as Arrow's builders read it.
func (g *generator) text(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return g.text(t.ValueType)
	case *extensions.UUIDType:
		return fmt.Sprintf("%x", g.bytes(16))
	case *arrow.BooleanType, *extensions.Bool8Type:
		return pick(g, "true", "false")
	case *arrow.FixedSizeBinaryType:
		return base64.StdEncoding.EncodeToString(g.bytes(t.ByteWidth))
	case arrow.BinaryDataType:
		return base64.StdEncoding.EncodeToString(g.bytes(pick(g, 0, 1, 1, 20)))
	case *arrow.Date32Type, *arrow.Date64Type:
		return fmt.Sprintf("%d-02-%02d", 1900+g.IntN(200), 1+g.IntN(28))
	case *arrow.Time32Type, *arrow.Time64Type:
		return fmt.Sprintf("%02d:30:%02d", g.IntN(24), g.IntN(60))
	case *arrow.TimestampType:
		return fmt.Sprintf("%d-02-03T04:05:%02d%s", 1900+g.IntN(200), g.IntN(60), map[string]string{"UTC": "Z"}[t.TimeZone])
	case *arrow.DurationType:
		return fmt.Sprint(g.IntN(1e6), "ms")
	case arrow.DecimalType, *arrow.Float16Type:
		return fmt.Sprint(float64(g.IntN(2000)-1000) / 4)
	}
	switch shift := 64 - pick(g, 3, t.(arrow.FixedWidthDataType).BitWidth()); {
	case arrow.IsFloating(t.ID()):
		return fmt.Sprint(math.Ldexp(g.NormFloat64(), g.IntN(60)-30))
	case arrow.IsUnsignedInteger(t.ID()):
		return strconv.FormatUint(g.Uint64()>>shift, 10)
	default:
		return strconv.FormatInt(int64(g.Uint64())>>shift, 10)
	}
}

// add appends a random value. A list has up to longest elements.
func (g *generator) add(b array.Builder, longest int) {
	if b.Type().ID() == arrow.NULL || g.Float64() < g.nulls {
		b.AppendNull()
		return
	}
	length := g.IntN(longest + 1)
	switch b := b.(type) {
	case *array.MapBuilder:
		for b.Append(true); length > 0; length-- {
			check(b.KeyBuilder().AppendValueFromString(g.text(b.KeyBuilder().Type())))
			g.add(b.ItemBuilder(), 3)
		}
	case *array.StructBuilder:
		b.Append(true)
		g.add(b.FieldBuilder(0), 3)
		g.add(b.FieldBuilder(1), 3)
	case *array.FixedSizeListBuilder:
		b.Append(true)
		for range 3 {
			g.add(b.ValueBuilder(), 3)
		}
	case array.VarLenListLikeBuilder:
		for b.AppendWithSize(true, length); length > 0; length-- {
			g.add(b.ValueBuilder(), 3)
		}
	default:
		check(b.AppendValueFromString(g.text(b.Type())))
	}
}

// file has two parts. With long, it has a few rows whose lists are longer than a block.
func (g *generator) file(long bool) []byte {
	var fields []arrow.Field
	rows, longest := g.rows, 5
	for i := range 16 {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: g.dataType(max(0, i/2-4)), Nullable: true})
	}
	if long {
		fields[0].Type, fields[1].Type = arrow.ListOf(arrow.BinaryTypes.String), arrow.MapOf(arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int64)
		fields, rows, longest = fields[:2], 3, 2*BlockSlots
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	var batches []arrow.RecordBatch
	for range 2 {
		for range 1 + rows/2 + g.IntN(rows) {
			for _, column := range builder.Fields() {
				g.add(column, longest)
			}
		}
		batches = append(batches, builder.NewRecordBatch())
	}
	if g.ipc {
		return asStream(batches, pick(g, []ipc.Option{}, []ipc.Option{ipc.WithLZ4()}, []ipc.Option{ipc.WithZstd()})...)
	}
	return asParquet(batches, g.properties(builder.Schema())...)
}

func (g *generator) properties(s *arrow.Schema) []parquet.WriterProperty {
	c, e, types := compress.Codecs, parquet.Encodings, parquet.Types
	properties := []parquet.WriterProperty{
		parquet.WithCompression(pick(g, c.Uncompressed, c.Snappy, c.Snappy, c.Gzip, c.Brotli, c.Zstd, c.Lz4Raw)), parquet.WithCompressionLevel(1),
		parquet.WithDataPageVersion(pick(g, parquet.DataPageV1, parquet.DataPageV2)), parquet.WithStoreDecimalAsInteger(g.IntN(2) == 0),
		parquet.WithDataPageSize(pick[int64](g, 500, 1<<20)), parquet.WithBatchSize(64), parquet.WithDictionaryPageSizeLimit(pick[int64](g, 200, 1<<20)),
	}
	columns := must(pqarrow.ToParquet(s, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()))
	for i := range columns.NumColumns() {
		column := columns.Column(i)
		encoding := pick(g, append(map[parquet.Type][]parquet.Encoding{
			types.Boolean: {e.RLE}, types.Float: {e.ByteStreamSplit}, types.Double: {e.ByteStreamSplit},
			types.Int32: {e.DeltaBinaryPacked, e.ByteStreamSplit}, types.Int64: {e.DeltaBinaryPacked, e.ByteStreamSplit},
			types.ByteArray: {e.DeltaByteArray, e.DeltaLengthByteArray}, types.FixedLenByteArray: {e.ByteStreamSplit},
		}[column.PhysicalType()], e.Plain, e.RLEDict)...)
		if encoding != e.RLEDict {
			properties = append(properties, parquet.WithDictionaryFor(column.Path(), false), parquet.WithEncodingFor(column.Path(), encoding))
		}
	}
	return properties
}

func asStream(batches []arrow.RecordBatch, options ...ipc.Option) []byte {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(batches[0].Schema()))...)
	for _, batch := range batches {
		check(w.Write(batch))
	}
	check(w.Close())
	return out.Bytes()
}

func asParquet(batches []arrow.RecordBatch, properties ...parquet.WriterProperty) []byte {
	var out bytes.Buffer
	w := must(pqarrow.NewFileWriter(batches[0].Schema(), &out, parquet.NewWriterProperties(properties...), pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	for _, batch := range batches {
		check(w.Write(batch))
	}
	check(w.Close())
	return out.Bytes()
}
