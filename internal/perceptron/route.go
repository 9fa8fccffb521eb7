package perceptron

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
)

// route is a model's examples in the base order, cut into the data's blocks.
type route struct {
	examples []dataset.Example
	starts   []int32 // block b is examples[starts[b]:starts[b+1]]
}

// pass is a list of examples in the order of visiting, cut into stretches.
type pass struct {
	examples  []dataset.Example
	stretches []stretch
}

type stretch struct {
	end   int
	reach float64
}

// makeExamples returns an empty list with room for n examples and the kernels' lookahead.
func makeExamples(from dataset.Allocator, n int) ([]dataset.Example, error) {
	examples, err := dataset.Make[dataset.Example](from, n+kernel.Lookahead)
	return examples[:0], err
}

// padded fills in the lookahead after examples.
func padded(examples []dataset.Example) []dataset.Example {
	examples = slices.Grow(examples, kernel.Lookahead)
	clear(examples[len(examples):][:kernel.Lookahead])
	return examples
}

func newRoute(from dataset.Allocator, d *Data, task dataset.Task) (route, error) {
	examples, err := makeExamples(from, len(d.sources))
	if err != nil {
		return route{}, err
	}
	starts := make([]int32, len(d.blockReach)+1)
	for block := range d.blockReach {
		examples = task.Append(examples, d.block(d.sources, block), d.block(d.places, block))
		starts[block+1] = int32(len(examples))
	}
	return route{padded(examples), starts}, nil
}

func (r *route) block(block int32) []dataset.Example {
	return r.examples[r.starts[block]:r.starts[block+1]]
}

// cut returns the stretches of a pass that takes the route's blocks in the given order.
func (r *route) cut(d *Data, blocks []int32, stretches []stretch) []stretch {
	stretches, end := stretches[:0], 0
	for part := range slices.Chunk(blocks, d.stretchBlocks) {
		reach := 0.0
		for _, block := range part {
			end += int(r.starts[block+1] - r.starts[block])
			if d.blockReach[block] > reach {
				reach = d.blockReach[block]
			}
		}
		stretches = append(stretches, stretch{end, reach})
	}
	return stretches
}

// gather returns the route's examples with its blocks in the given order, in place of examples.
func (r *route) gather(blocks []int32, examples []dataset.Example) []dataset.Example {
	examples = examples[:0]
	for _, block := range blocks {
		examples = append(examples, r.block(block)...)
	}
	return padded(examples)
}

// draw returns as many draws with replacement as the route has examples, in place of examples.
func (r *route) draw(source *random, examples []dataset.Example) []dataset.Example {
	examples = examples[:len(r.examples)]
	for i := range examples {
		examples[i] = r.examples[source.below(len(examples))]
	}
	return padded(examples)
}
