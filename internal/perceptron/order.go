package perceptron

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
)

// blockList is a model's examples in the base order, cut into the data's blocks.
type blockList struct {
	examples []dataset.Example
	starts   []int32 // block i is examples[starts[i]:starts[i+1]]
}

// visitOrder is a list of examples in the order of visiting, cut into segments.
type visitOrder struct {
	examples []dataset.Example
	segments []segment
}

// segment is as many examples as share one error bound.
type segment struct {
	end    int
	radius float64 // bounds ‖z‖
}

// reserve returns an empty list with capacity for n examples and the kernels' lookahead, reusing earlier.
func reserve(from dataset.Allocator, earlier []dataset.Example, n int) ([]dataset.Example, error) {
	examples, err := dataset.Grow(from, earlier, n+kernel.Lookahead)
	return examples[:0], err
}

// padded fills in the lookahead after examples.
func padded(examples []dataset.Example) []dataset.Example {
	examples = slices.Grow(examples, kernel.Lookahead)
	clear(examples[len(examples):][:kernel.Lookahead])
	return examples
}

func (b *blockList) block(block int32) []dataset.Example {
	return b.examples[b.starts[block]:b.starts[block+1]]
}

// cut returns the segments of a pass that takes the blocks in the given order.
func (b *blockList) cut(d *Data, blocks []int32, segments []segment) []segment {
	segments, end := segments[:0], 0
	for part := range slices.Chunk(blocks, d.segmentBlocks) {
		radius := 0.0
		for _, block := range part {
			end += int(b.starts[block+1] - b.starts[block])
			if d.blockRadius[block] > radius {
				radius = d.blockRadius[block]
			}
		}
		segments = append(segments, segment{end, radius})
	}
	return segments
}

// gather fills a list of the same length with the blocks, in the given order.
func (b *blockList) gather(blocks []int32, into []dataset.Example) {
	for _, block := range blocks {
		into = into[copy(into, b.block(block)):]
	}
}

// draw fills a list with examples drawn with replacement.
func (b *blockList) draw(source *random, into []dataset.Example) {
	for i := range into {
		into[i] = b.examples[source.below(len(b.examples))]
	}
}
