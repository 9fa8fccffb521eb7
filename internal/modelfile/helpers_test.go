package modelfile

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"plabatch/internal/model"
)

func encoded(t testing.TB, f *model.File, stream bool) []byte {
	t.Helper()
	start := NewWriter
	if stream {
		start = NewStreamWriter
	}
	var buffer bytes.Buffer
	w, err := start(&buffer, f.Footer)
	if err != nil {
		t.Fatal(err)
	}
	// Two batches, so that the joint between them is tested too.
	half := len(f.Models) / 2
	for _, err := range []error{w.Write(f.Models[:half]...), w.Flush(), w.Write(f.Models[half:]...), w.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return buffer.Bytes()
}

func decoded(t testing.TB, content []byte) (*model.File, error) {
	f := new(model.File)
	return f, read(t.Context(), f, bytes.NewReader(content), nil, math.MaxInt64)
}

// spelt tells nil from empty, and finds NaN equal to itself.
func spelt(f *model.File) string {
	all := fmt.Sprintf("%+v\n", *f.Footer)
	for _, m := range f.Models {
		all += fmt.Sprintf("%#v\n", *m)
	}
	return all
}
