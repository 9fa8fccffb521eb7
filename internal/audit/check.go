// Package audit checks planes and witnesses against the stored values. It shares no vector code
// with training, so a fault there cannot approve itself.
package audit

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/work"
)

// Claim is a plane and the examples that it should classify, ascending by row.
type Claim struct {
	Plane    dataset.Plane
	Examples []dataset.Example
	// ErrorsOnly asks for Result.Errors alone, which is quicker. The other figures mean nothing then.
	ErrorsOnly bool
}

// Result is what the audit finds of a claim. It is the same on every CPU, and depends neither on
// the workers, nor on the other claims, nor on where the rows lie in the matrix.
type Result struct {
	Errors       int64   // examples without y·score > 0, exactly
	Mispredicted int64   // examples predicted wrongly with sgn(0) = +1
	Loss         float64 // the perceptron criterion Σ max(0, -y·score)
	MinMargin    float64 // the least y·score/‖W‖; NaN if W is zero or there are no examples
}

// A block of rows shares an error bound, and stays in the nearest cache while every claim visits it.
const (
	blockCells = 4096
	blockRows  = 256
)

// Check audits claims about x, which must be finite in the rows that they name. Neighbouring
// claims about the same rows share a pass.
func Check(ctx context.Context, pool *work.Pool, x *dataset.Matrix, claims []Claim) ([]Result, error) {
	results := make([]Result, len(claims))
	for from := 0; from < len(claims); {
		to := from + overlapping(claims[from:])
		var err error
		if x.IsFloat32() {
			err = float32Filter.check(ctx, pool, x, claims[from:to], results[from:to])
		} else {
			err = float64Filter.check(ctx, pool, x, claims[from:to], results[from:to])
		}
		if err != nil {
			return nil, err
		}
		from = to
	}
	return results, nil
}

// overlapping counts the leading claims whose range of rows meets that of the first.
func overlapping(claims []Claim) int {
	first := claims[0].Examples
	for i := 1; i < len(claims); i++ {
		other := claims[i].Examples
		if len(first) == 0 || len(other) == 0 ||
			other[0].Row() > first[len(first)-1].Row() || first[0].Row() > other[len(other)-1].Row() {
			return i
		}
	}
	return len(claims)
}

// precision is the filter for matrices of type T.
type precision[T exact.Float] struct {
	dot    func(a, b []T) T
	matMul func(product, a, b []T, inner int) []T
	passes sync.Pool // of *pass[T]
}

var (
	float32Filter = precision[float32]{vek32.Dot, vek32.MatMul_Into, sync.Pool{New: func() any { return new(pass[float32]) }}}
	float64Filter = precision[float64]{vek.Dot, vek.MatMul_Into, sync.Pool{New: func() any { return new(pass[float64]) }}}
)

// pass is the memory of one check, kept for the next.
type pass[T exact.Float] struct {
	weights     []T       // claim by claim, rounded to T
	norms       []float64 // of each claim's weights
	tallies     []tally   // span by span, then claim by claim
	approximate []T       // span by span, a block's scores without the bias
	rows        []float64 // span by span, room for a row
}

// tally is the progress of one claim through one span of its examples.
type tally struct {
	next, end            int
	errors, mispredicted int64
	loss, least          float64
}

func (t *tally) count(e dataset.Example, score float64) {
	signed := e.Y() * score
	t.least = min(t.least, signed)
	if signed > 0 {
		return
	}
	t.errors++
	t.loss -= signed
	if (score >= 0) != (e.Y() > 0) {
		t.mispredicted++
	}
}

func (f *precision[T]) check(ctx context.Context, pool *work.Pool, x *dataset.Matrix, claims []Claim, results []Result) error {
	p := f.passes.Get().(*pass[T])
	defer f.passes.Put(p)
	p.weights, p.norms, p.tallies = p.weights[:0], p.norms[:0], p.tallies[:0]
	longest := 0
	for _, claim := range claims {
		for _, weight := range claim.Plane.W {
			p.weights = append(p.weights, T(weight))
		}
		p.norms = append(p.norms, exact.Norm(claim.Plane.W, 0))
		longest = max(longest, len(claim.Examples))
	}

	// Spans are cut by a claim's own examples, so the order of its sum depends on nothing else.
	size := dataset.SpanRows(x.Width)
	for from := 0; from < longest; from += size {
		for _, claim := range claims {
			end := min(from+size, len(claim.Examples))
			p.tallies = append(p.tallies, tally{next: min(from, end), end: end, least: math.Inf(1)})
		}
	}
	spans := work.SpanCount(longest, size)
	p.approximate, p.rows = resized(p.approximate, spans*blockRows), resized(p.rows, spans*x.Width)
	if spans == 1 {
		f.sweep(ctx, p, x, claims, 0)
	} else if err := pool.Each(ctx, spans, func(ctx context.Context, span int) error {
		f.sweep(ctx, p, x, claims, span)
		return nil
	}); err != nil {
		return err
	}

	for c := range claims {
		result, least := &results[c], math.Inf(1)
		for at := c; at < len(p.tallies); at += len(claims) {
			t := &p.tallies[at]
			result.Errors += t.errors
			result.Mispredicted += t.mispredicted
			result.Loss += t.loss
			least = min(least, t.least)
		}
		result.MinMargin = math.NaN()
		if p.norms[c] > 0 && len(claims[c].Examples) > 0 {
			result.MinMargin = least/p.norms[c] + 0 // the sum turns -0 into 0
		}
	}
	return context.Cause(ctx)
}

// sweep completes a span's tallies, taking them all through one block of rows at a time. It stops
// early if cancelled.
func (f *precision[T]) sweep(ctx context.Context, p *pass[T], x *dataset.Matrix, claims []Claim, span int) {
	cells, width := dataset.Cells[T](x), x.Width
	tallies, approximate := p.tallies[span*len(claims):][:len(claims)], p.approximate[span*blockRows:][:blockRows]
	for {
		from, to := x.Rows, 0
		for c := range tallies {
			if t := &tallies[c]; t.next < t.end {
				from = min(from, claims[c].Examples[t.next].Row())
				to = max(to, claims[c].Examples[t.end-1].Row()+1)
			}
		}
		if to == 0 {
			return
		}
		to = min(to, from+max(1, min(blockRows, blockCells/width)))
		block := cells[from*width : to*width]
		rowFilter := filter[T]{x: x, first: from, approximate: approximate, squares: float64(f.dot(block, block)), row: p.rows[span*width:][:width]}
		for c := range tallies {
			if ctx.Err() != nil {
				return
			}
			t, weights := &tallies[c], p.weights[c*width:][:width]
			examples := before(claims[c].Examples[t.next:t.end], from, to)
			if 2*len(examples) > to-from {
				f.matMul(approximate, block, weights, width)
			} else {
				for _, e := range examples {
					approximate[e.Row()-from] = f.dot(weights, cells[e.Row()*width:][:width])
				}
			}
			rowFilter.plane, rowFilter.norm = &claims[c].Plane, p.norms[c]
			if claims[c].ErrorsOnly {
				rowFilter.countErrors(t, examples)
			} else {
				rowFilter.tally(t, examples)
			}
			t.next += len(examples)
		}
	}
}

// before returns the examples whose rows precede to, given that none precedes from.
func before(examples []dataset.Example, from, to int) []dataset.Example {
	examples = examples[:min(len(examples), to-from)]
	if len(examples) == 0 || examples[len(examples)-1].Row() < to {
		return examples
	}
	return examples[:slices.IndexFunc(examples, func(e dataset.Example) bool { return e.Row() >= to })]
}
