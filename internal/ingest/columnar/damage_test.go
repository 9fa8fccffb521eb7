package columnar

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/ingest/scalar"
)

var damagedCopies = flag.Int("copies", 40, "damaged copies of each generated file")

// readEveryWay reads each field by each means. Errors are expected, and panics are not.
func readEveryWay(content []byte) {
	f, err := new(Catalogue).Layout(bytes.NewReader(content))
	if err != nil {
		return
	}
	r := f.Reader(bytes.NewReader(content), false)
	for part, at := range f.Parts {
		for field, described := range f.Fields {
			rows := min(at.Rows, 1000)
			if arrays, err := r.Arrays(part, field); err == nil {
				if a, err := arrays.Next(rows, described.Arrow); err == nil {
					check(array.Validate(a))
				}
				arrays.Close()
			}
			if described.Shape == Scalar {
				readScalars(r, part, field, rows)
			} else if described.leaves != nil {
				readEntries(r, part, field)
			}
		}
	}
}

func readScalars(r *Reader, part, field, rows int) {
	t := r.file.Fields[field].Type
	cursor, err := r.Cursor(part, field, rows/3)
	if err != nil {
		return
	}
	defer cursor.Close()
	if t.Numeric() {
		_, _ = (&Numbers[float32]{Cursor: cursor, Type: t}).Read(make([]float32, rows/3))
	}
	_ = Each(cursor, rows/3, func(v *scalar.Values, from, _ int) error { t.AppendText(nil, v, from, t); return nil }, func() error { return nil })
}

func readEntries(r *Reader, part, field int) {
	entries, err := r.Entries(part, field)
	if err != nil {
		return
	}
	defer entries.Close()
	for range 1000 {
		if b, err := entries.Next(); err != nil || b.Slots == 0 {
			return
		}
	}
}

func TestDamageNeverPanics(t *testing.T) {
	for seed := range uint64(12) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 2)), ipc: seed%2 == 0, nulls: 0.1, rows: 12}
		whole := g.file(false)
		for range *damagedCopies {
			content := slices.Clone(whole)
			for range 1 + g.IntN(4) {
				at := g.IntN(len(content))
				copy(content[at:], pick(&g, g.bytes(1), []byte{content[at] + 1}, []byte{content[at] - 2}, []byte{0}, []byte("\xff\xff\xff\x7f")))
			}
			if cause := guard(func() error { readEveryWay(content); return nil }, errors.New); cause != nil {
				t.Errorf("a damaged copy of file %d panics: %v", seed, cause)
				readEveryWay(content) // again, for the stack
			}
		}
	}
}

func TestGuardCallsOnlyAPanicDamage(t *testing.T) {
	wantEqual(t, Guard(func() error { panic("out of range") }).Error(), "the file is damaged: out of range")
	wantEqual(t, Guard(func() error { return errEncrypted }), errEncrypted)
}
