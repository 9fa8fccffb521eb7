package modelfile

import (
	"bytes"
	"fmt"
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
	return f, scan(t.Context(), bytes.NewReader(content), func(footer *model.Footer, models []*model.Model) {
		f.Footer, f.Models = footer, append(f.Models, models...)
	})
}

// formatted tells nil from empty, and finds NaN equal to itself.
func formatted(f *model.File) string {
	all := fmt.Sprintf("%+v\n", *f.Footer)
	for _, m := range f.Models {
		all += fmt.Sprintf("%#v\n", *m)
	}
	return all
}
