package columnar

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

// counted is a Storage that counts its reads and their bytes.
type counted struct {
	*bytes.Reader
	reads, bytes int
}

func (c *counted) ReadAt(buffer []byte, offset int64) (int, error) {
	c.reads, c.bytes = c.reads+1, c.bytes+len(buffer)
	return c.Reader.ReadAt(buffer, offset)
}

func open(t *testing.T, change func([]byte) []byte) (*File, *counted) {
	t.Helper()
	content, err := os.ReadFile("../testdata/writers/checksums.parquet")
	if err != nil {
		t.Fatal(err)
	}
	from := &counted{Reader: bytes.NewReader(change(content))}
	f, err := new(Catalogue).Layout(from)
	if err != nil {
		t.Fatal(err)
	}
	return f, from
}

func TestRemoteColumnTakesOneRead(t *testing.T) {
	f, from := open(t, slices.Clone)
	from.reads, from.bytes = 0, 0
	r := f.Reader(from, true)
	values := make([]float64, f.Rows)
	for field := range 2 {
		cursor, err := r.Cursor(0, field, 0)
		if err != nil {
			t.Fatal(err)
		}
		numbers := Numbers[float64]{Cursor: cursor, Type: f.Fields[field].Type}
		if _, err := numbers.Read(values); err != nil {
			t.Fatal(err)
		}
		cursor.Close()
	}
	if values[148] != 18.5 || from.reads != 2 || int64(from.bytes) > from.Size()/2 {
		t.Errorf("got %v in %d reads of %d bytes", values[148], from.reads, from.bytes)
	}
}

func TestUnknownLogicalTypeIsReadAsItsPhysicalType(t *testing.T) {
	f, _ := open(t, func(content []byte) []byte {
		// The column id has a converted type and the logical type 1, STRING. The logical type 31
		// takes the place of both.
		content = bytes.ReplaceAll(content, []byte("ARROW:schema"), []byte("other:schema"))
		return bytes.Replace(content, []byte("id\x25\x00\x4c\x1c\x00\x00"), []byte("id\x6c\x0c\xbe\x00\x00\x00"), 1)
	})
	if got := f.Fields[3].Type.String(); got != "binary" {
		t.Errorf("got the type %s", got)
	}
}
