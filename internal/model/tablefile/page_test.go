package tablefile

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// addRandom adds a value of any shape, with nulls and empty lists at every depth.
func addRandom(c *Column, random *rand.Rand, nulls float64) {
	switch id := c.dataType.ID(); {
	case id == arrow.BOOL:
		addNumbers(c, uint8(random.IntN(2)))
	case c.names != nil:
		addNumbers(c, random.Uint32N(uint32(c.names.Count)))
	case random.Float64() < nulls:
		c.AddNull()
	case id == arrow.LIST:
		for range random.IntN(4) {
			addRandom(c.children[0], random, nulls)
		}
		c.endList()
	case id == arrow.STRUCT:
		c.length++
		for _, child := range c.children {
			addRandom(child, random, nulls)
		}
	case id == arrow.STRING:
		c.AddText("abc"[:random.IntN(4)])
	default:
		addNumbers(c, random.NormFloat64())
	}
}

func TestArrowReadsThePagesAsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	field := func(name string, kind arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: kind, Nullable: true}
	}
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64
	inner := arrow.StructOf(field("text", text), field("numbers", arrow.ListOf(number)))
	kind := arrow.StructOf(field("names", arrow.ListOf(text)), field("flag", arrow.FixedWidthTypes.Boolean), field("number", number),
		field("nested", arrow.StructOf(field("records", arrow.ListOf(inner)), field("record", inner))))
	schema := arrow.NewSchema(kind.Fields(), nil)
	for trial := range 60 {
		names := &Names{1 + random.IntN(600), func(index uint32) string { return string(rune('A' + index)) }}
		rows := NewColumn(kind)
		rows.children[0].children[0].names = names
		for nulls := math.Mod(float64(trial)/4, 1.25); rows.length < 1+trial*trial/4; rows.length++ {
			for _, child := range rows.children {
				addRandom(child, random, nulls)
			}
		}
		var file bytes.Buffer
		w, err := NewParquetWriter(&file, schema)
		if err != nil || w.WriteRows(rows) != nil || w.WriteRows(rows) != nil || w.Close("key", "value") != nil {
			t.Fatalf("trial %d was not written: %v", trial, err)
		}
		got, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(file.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		if err != nil {
			t.Fatalf("trial %d: %v", trial, err)
		}
		for k, child := range rows.children {
			want := array.MakeFromData(child.arrow())
			want, _ = array.Concatenate([]arrow.Array{want, want}, memory.DefaultAllocator)
			if read, _ := array.Concatenate(got.Column(k).Data().Chunks(), memory.DefaultAllocator); read.String() != want.String() {
				t.Fatalf("trial %d: got %v, want %v", trial, read, want)
			}
		}
	}
}

func TestASparseMatrixIsReadAsADenseOne(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	matrices, want := make([][]float64, 50), [][][]float64{}
	for i := range matrices {
		size := 1 + i%7
		for range size * size {
			matrices[i] = append(matrices[i], float64(random.IntN(9)*random.IntN(1+i%3)))
		}
		want = append(want, slices.Collect(slices.Chunk(matrices[i], size)))
	}
	matrix := Codec[[]float64]{Type: arrow.ListOf(arrow.ListOf(Float64.Type)), Put: func(to *Column, cells *[]float64) {
		to.AddSparseMatrix(int(math.Sqrt(float64(len(*cells)))), func(yield func(int, float64) bool) {
			for index, value := range *cells {
				_ = value != 0 && yield(index, value)
			}
		})
	}}
	var file bytes.Buffer
	if err := Write(Destination{Writer: &file}, "key", []Field[[]float64]{{"matrix", matrix}}, slices.Values(matrices)); err != nil {
		t.Fatal(err)
	}
	got, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(file.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil || got.Column(0).Data().Chunk(0).String() != fmt.Sprint(want) {
		t.Errorf("got %v, want %v: %v", got, want, err)
	}
}
