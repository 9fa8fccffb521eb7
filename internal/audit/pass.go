package audit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/numeric/score"
	"plabatch/internal/sched/work"
)

const (
	// taskBlocks is how many blocks of rows a worker takes at once.
	taskBlocks = 8
	// waveTasks is how many tasks each worker gets before their tallies are added to the totals.
	waveTasks = 8
	// lossCells fixes the order of a loss's sum: examples with about this many dense or sparse
	// features in all are summed first. Models files depend on it.
	lossCells = 1 << 20
)

// pass takes some claims through the rows together, so that each row is read once.
type pass struct {
	x      *dataset.Matrix
	claims []Claim

	planes  []dataset.Plane
	packed  score.Planes
	exact   *score.ExactPlanes // in place of packed, if the claims take scores
	totals  []total            // by claim
	tallies []tally            // by task of the wave, then by claim
}

// These keep memory from one small check for the next.
var (
	passes      = sync.Pool{New: func() any { return new(pass) }}
	exactBlocks = sync.Pool{New: func() any { return new(score.ExactBlock) }}
	blocks      = sync.Pool{New: func() any { return new(score.Block) }}
)

// runPass sets the result of each claim.
func runPass(ctx context.Context, pool *work.Pool, memory dataset.Allocator, x *dataset.Matrix, claims []Claim, results []Result) error {
	p := passes.Get().(*pass)
	defer func() {
		if memory != nil {
			p.packed = score.Planes{} // the caller may free it
		}
		clear(p.planes)
		p.x, p.claims, p.exact = nil, nil, nil
		passes.Put(p)
	}()
	p.x, p.claims = x, claims
	from, to, err := p.prepare(memory)
	if err != nil {
		return err
	}

	taskRows := taskBlocks * p.blockRows()
	lossRows := max(1, lossCells/max(1, x.Features()))
	for waveRows := taskRows * waveTasks * pool.Workers(); from < to; from += waveRows {
		if err := p.runWave(ctx, pool, from, min(to, from+waveRows), taskRows); err != nil {
			return err
		}
		for at := range p.tallies {
			p.totals[at%len(claims)].add(&p.tallies[at], lossRows)
		}
	}
	for c, t := range p.totals {
		results[c] = Result{Errors: t.errors, Mispredicted: t.mispredicted, Loss: t.loss + t.spanLoss, MinMargin: math.NaN()}
		if norm := p.norm(c); norm > 0 && len(claims[c].Examples) > 0 {
			results[c].MinMargin = t.minMargin/norm + 0 // the sum turns -0 into 0
		}
	}
	return nil
}

// prepare lays out the planes, and returns the range of rows to cover.
func (p *pass) prepare(memory dataset.Allocator) (from, to int, err error) {
	p.planes, p.totals = p.planes[:0], p.totals[:0]
	from, examples := p.x.Rows, 0
	for _, claim := range p.claims {
		p.planes = append(p.planes, claim.Plane)
		p.totals = append(p.totals, total{minMargin: math.Inf(1)})
		if count := len(claim.Examples); count > 0 {
			from = min(from, claim.Examples[0].Row())
			to = max(to, claim.Examples[count-1].Row()+1)
			examples += count
		}
	}
	if p.claims[0].Scores != nil {
		p.exact = new(score.ExactPlanes)
		return from, to, p.exact.Prepare(cmp.Or[dataset.Allocator](memory, dataset.Heap{}), p.x, p.planes)
	}
	rows := max(1, to-from)
	return from, to, p.packed.Prepare(memory, p.x, p.planes, rows, float64(examples)/float64(rows))
}

func (p *pass) blockRows() int {
	if p.exact != nil {
		return score.BlockRows(p.x.Width, len(p.planes))
	}
	return p.packed.BlockRows()
}

func (p *pass) norm(claim int) float64 {
	if p.exact != nil {
		return p.exact.Norm(claim)
	}
	return p.packed.Norm(claim)
}

func (p *pass) runWave(ctx context.Context, pool *work.Pool, from, to, taskRows int) error {
	p.tallies = linalg.Resized(p.tallies, work.SpanCount(to-from, taskRows)*len(p.claims))
	if to-from <= taskRows { // avoids the pool's allocations for a small group
		return p.runTask(ctx, p.tallies, from, to)
	}
	return pool.Spans(ctx, to-from, taskRows, func(task, start, end int) error {
		return p.runTask(ctx, p.tallies[task*len(p.claims):][:len(p.claims)], from+start, from+end)
	})
}

// runTask tallies every claim on some rows, a block at a time.
func (p *pass) runTask(ctx context.Context, tallies []tally, from, to int) error {
	for c, claim := range p.claims {
		next, _ := slices.BinarySearchFunc(claim.Examples, from, func(e dataset.Example, row int) int { return e.Row() - row })
		tallies[c] = tally{next: next, minMargin: p.totals[c].minMargin, losses: tallies[c].losses[:0]}
	}
	if p.exact != nil {
		return p.scoreAll(ctx, tallies, from, to)
	}
	block := blocks.Get().(*score.Block)
	defer blocks.Put(block)
	for size := p.packed.BlockRows(); from < to; from += size {
		block.Load(&p.packed, p.x, from, min(to, from+size))
		for c := range p.claims {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			tallies[c].count(block, c, within(p.claims[c].Examples[tallies[c].next:], block.From, block.To))
		}
	}
	return nil
}

// scoreAll is runTask for claims that take scores.
func (p *pass) scoreAll(ctx context.Context, tallies []tally, from, to int) error {
	block := exactBlocks.Get().(*score.ExactBlock)
	defer exactBlocks.Put(block)
	for size := p.blockRows(); from < to && ctx.Err() == nil; from += size {
		end := min(to, from+size)
		block.Load(p.exact, new(p.x.Slice(from, end)))
		for c, claim := range p.claims {
			t, scores := &tallies[c], block.Scores(c)
			examples, into := within(claim.Examples[t.next:], from, end), claim.Scores[t.next:]
			for i, e := range examples {
				value := scores[e.Row()-from]
				if into[i] = value; !(e.Y()*value > 0 && e.Y()*value > t.minMargin) {
					t.record(i, e, value)
				}
			}
			t.next += len(examples)
		}
	}
	return context.Cause(ctx)
}

// within returns the leading examples that lie in the rows from..to, given that none precedes those.
func within(examples []dataset.Example, from, to int) []dataset.Example {
	examples = examples[:min(len(examples), to-from)]
	if len(examples) == 0 || examples[len(examples)-1].Row() < to {
		return examples
	}
	return examples[:slices.IndexFunc(examples, func(e dataset.Example) bool { return e.Row() >= to })]
}
