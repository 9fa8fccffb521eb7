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
	half := len(f.Classifiers) / 2
	for _, err := range []error{w.Write(f.Classifiers[:half]...), w.Flush(), w.Write(f.Classifiers[half:]...), w.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return buffer.Bytes()
}

func decoded(t testing.TB, content []byte) (f *model.File, err error) {
	f = new(model.File)
	f.Footer, err = scan(t.Context(), bytes.NewReader(content), func(_ *model.Footer, c *model.Classifier) { f.Classifiers = append(f.Classifiers, c) })
	return f, err
}

func rowsOf(f *model.File) (rows []Row) {
	for _, c := range f.Classifiers {
		rows = AppendRows(rows, f.Footer, c, c.Models)
	}
	return rows
}

// formatted tells nil from empty, and finds NaN equal to itself.
func formatted(f *model.File) string {
	all := fmt.Sprintf("%+v\n", *f.Footer)
	for _, row := range rowsOf(f) {
		all += fmt.Sprintf("%#v\n", row)
	}
	return all
}
