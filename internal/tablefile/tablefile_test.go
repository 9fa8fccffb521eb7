package tablefile

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/file"
)

var schema = arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)

func TestRowsAreCutIntoGroups(t *testing.T) {
	var written bytes.Buffer
	err := Write(&written, schema, []int64{1, 2, 3, 4, 5}, 2, func(builder *array.RecordBuilder, n int64) error {
		builder.Field(0).(*array.Int64Builder).Append(n)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	reader, err := file.NewParquetReader(bytes.NewReader(written.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	var sizes []int64
	for i := range reader.NumRowGroups() {
		sizes = append(sizes, reader.RowGroup(i).NumRows())
	}
	if !slices.Equal(sizes, []int64{2, 2, 1}) {
		t.Errorf("the row groups have %v rows", sizes)
	}
}

func TestARowsErrorIsReturned(t *testing.T) {
	bad := errors.New("bad row")
	err := Write(new(bytes.Buffer), schema, []int64{1}, 2, func(*array.RecordBuilder, int64) error { return bad })
	if !errors.Is(err, bad) {
		t.Errorf("got %v", err)
	}
}
