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
	Type      scalar.Type
	gathered  scalar.Values
	residuals []int16
}

// Read fills to with the next rows. If an integer among them was rounded, it returns their residuals, which
// are valid until the next call.
func (r *Numbers[T]) Read(to []T) (residuals []int16, err error) {
	r.residuals = r.residuals[:0]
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
	return r.residuals, nil
}

// convert writes a block at all[at:]. It makes r.residuals as long as all once an integer is rounded.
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
		if len(r.residuals) == 0 {
			r.residuals = scalar.Resize(r.residuals, len(all))
			clear(r.residuals)
		}
		scalar.Rests(r.residuals[at:at+count], r.Type, values)
		spread(r.residuals[at:], b.States, count, 0)
	}
	spread(to, b.States, count, T(math.NaN()))
	return nil
}

// spread moves the first count values to the slots that are Present, and puts absent in the others.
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

// Finite is a fast test that is false if a value is NaN or infinite, or rarely if the sum overflows.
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
