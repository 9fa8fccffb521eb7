package metrics

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
)

// Confusion is a confusion matrix of Size classes. It is sparse, since thousands of classes make millions of cells.
type Confusion struct {
	Size  int
	Cells []model.Cell // those that are not zero, by true class and then by predicted class
}

// nonzero yields the row-major index and the weight of each of Cells.
func (c Confusion) nonzero(yield func(int, float64) bool) {
	for _, cell := range c.Cells {
		if !yield(int(cell.True)*c.Size+int(cell.Predicted), cell.Weight) {
			return
		}
	}
}

// Dense returns the matrix with its zeros.
func (c Confusion) Dense() [][]float64 {
	cells := make([]float64, c.Size*c.Size)
	for index, weight := range c.nonzero {
		cells[index] = weight
	}
	return slices.Collect(slices.Chunk(cells, c.Size))
}

// MarshalJSON writes the dense matrix, without allocating it.
func (c Confusion) MarshalJSON() ([]byte, error) {
	text, cells, zeros := []byte{'['}, c.Cells, strings.Repeat("0,", c.Size)
	for row := range int64(c.Size) {
		text = append(text, '[')
		column := int64(0)
		for ; len(cells) > 0 && cells[0].True == row; cells = cells[1:] {
			weight, err := json.Marshal(cells[0].Weight)
			if err != nil {
				return nil, err
			}
			text = append(append(append(text, zeros[2*column:2*cells[0].Predicted]...), weight...), ',')
			column = cells[0].Predicted + 1
		}
		text = append(text, zeros[2*column:]...)
		text = append(text[:len(text)-1], "],"...)
	}
	return append(bytes.TrimSuffix(text, []byte{','}), ']'), nil
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (c *Confusion) UnmarshalJSON(text []byte) error {
	var rows [][]float64
	err := json.Unmarshal(text, &rows)
	*c = Confusion{Size: len(rows)}
	for truth, row := range rows {
		for predicted, weight := range row {
			if weight != 0 {
				c.Cells = append(c.Cells, model.Cell{True: int64(truth), Predicted: int64(predicted), Weight: weight})
			}
		}
	}
	return err
}

// Up to maxDenseClasses, a confusionCounter uses an array, which is faster than a map.
const maxDenseClasses = 32

// confusionCounter adds up weights by true and predicted class. Classes count from model.OtherClass.
type confusionCounter struct {
	size   int
	dense  []float64
	sparse map[int]float64
}

// reset empties the counter, and keeps its memory.
func (c *confusionCounter) reset(classes int) {
	c.size, c.dense, c.sparse = classes+1, c.dense[:0], nil
	if classes <= maxDenseClasses {
		c.dense = linalg.Zeroed(c.dense, c.size*c.size)
	} else {
		c.sparse = map[int]float64{}
	}
}

func (c *confusionCounter) add(truth, predicted int, weight float64) {
	if index := (truth+1)*c.size + predicted + 1; c.sparse == nil {
		c.dense[index] += weight
	} else {
		c.sparse[index] += weight
	}
}

// cells returns the cells that are not zero, in order.
func (c *confusionCounter) cells() []model.Cell {
	cells := make([]model.Cell, 0, max(4, len(c.sparse)))
	add := func(index int, weight float64) {
		if weight > 0 {
			cells = append(cells, model.Cell{True: int64(index/c.size - 1), Predicted: int64(index%c.size - 1), Weight: weight})
		}
	}
	for index, weight := range c.dense {
		add(index, weight)
	}
	if c.sparse != nil {
		for _, index := range slices.Sorted(maps.Keys(c.sparse)) {
			add(index, c.sparse[index])
		}
	}
	return cells
}
