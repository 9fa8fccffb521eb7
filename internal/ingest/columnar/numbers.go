package columnar

import (
	"math"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

// Numbers reads a numeric column as T. A null becomes NaN.
type Numbers[T exact.Float] struct {
	Cursor
	Type     scalar.Type
	gathered scalar.Values
	rests    []int16
}

// Read fills to with the next rows. If some integer among them was rounded, it returns what each
// exceeds its number by, which lasts until the next call.
func (r *Numbers[T]) Read(to []T) (rests []int16, err error) {
	r.rests = r.rests[:0]
	for at := 0; at < len(to); {
		block, err := r.Next(len(to) - at)
		if err != nil {
			return nil, err
		}
		if block.Slots == 0 {
			return nil, ErrShort
		}
		if err := r.convert(block, to, at); err != nil {
			return nil, err
		}
		at += block.Slots
	}
	return r.rests, nil
}

// convert writes a block at all[at:]. It makes r.rests as long as all once an integer is rounded.
func (r *Numbers[T]) convert(b *Block, all []T, at int) error {
	to := all[at : at+b.Slots]
	if r.Type.Kind == scalar.Null {
		for i := range to {
			to[i] = T(math.NaN())
		}
		return nil
	}
	// Dictionary values that need no conversion are gathered straight into the result.
	scratch, direct := &r.gathered, b.Dictionary != nil && scalar.Is[T](r.Type)
	if direct {
		scratch = &scalar.Values{Data: dataset.Bytes(to)}
	}
	values, err := b.values(scratch)
	if err != nil {
		return err
	}
	count := values.Len()
	if !direct && scalar.Convert(to[:count], r.Type, values) {
		if len(r.rests) == 0 {
			r.rests = scalar.Resize(r.rests, len(all))
			clear(r.rests)
		}
		scalar.Rests(r.rests[at:at+count], r.Type, values)
		spread(r.rests[at:], b.States, count, 0)
	}
	spread(to, b.States, count, T(math.NaN()))
	return nil
}

// spread moves the first count values out to the slots that are present, and puts absent in the others.
func spread[T any](values []T, states []State, count int, absent T) {
	for i := len(states) - 1; i >= count; i-- {
		if states[i] == Present {
			count--
			values[i] = values[count]
		} else {
			values[i] = absent
		}
	}
}

// Finite is a quick test that is false if a value is NaN or infinite, and seldom otherwise.
func Finite[T exact.Float](values []T) bool {
	var sum float64
	switch values := any(values).(type) {
	case []float32:
		sum = float64(vek32.Sum(values))
	case []float64:
		sum = vek.Sum(values)
	}
	return sum-sum == 0
}
