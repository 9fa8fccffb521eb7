package dataset

// Rest stands, as a task's negative class, for every class but the positive one.
const Rest = -1

// Task picks the rows of one model out of a label column, and gives each its y.
type Task struct {
	Labels             []uint16
	Positive, Negative int
}

// Append appends an example for each of rows that is in the task. The example for rows[i] has the row
// indices[i]. examples must have capacity for all the rows.
func (t Task) Append(examples []Example, rows, indices []int32) []Example {
	// The classes from..from+span count as negative. This form compiles without branches.
	from, span := uint32(t.Negative), uint32(0)
	if t.Negative == Rest {
		from, span = 0, NoClass-1
	}
	n, positive := len(examples), uint32(t.Positive)
	examples, indices = examples[:n+len(rows)], indices[:len(rows)]
	for i, row := range rows {
		class, sign, kept := uint32(t.Labels[row]), Negative, 0
		if class-from <= span {
			kept = 1
		}
		if class == positive {
			sign, kept = 0, 1
		}
		examples[n] = Example(indices[i]) | sign
		n += kept
	}
	return examples[:n]
}

// Sequence returns the rows 0 to n-1.
func Sequence(from Allocator, n int) ([]int32, error) {
	rows, err := Make[int32](from, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows, err
}

// RowsOf returns the row of each example.
func RowsOf(examples []Example) []int32 {
	rows := make([]int32, len(examples))
	for i, e := range examples {
		rows[i] = int32(e.Row())
	}
	return rows
}

// ClassWeights returns the weight of each class among some rows. If weights is nil, each row weighs 1.
func ClassWeights(labels []uint16, classes int, rows []int32, weights []float64) []float64 {
	byClass := make([]float64, classes)
	for _, row := range rows {
		if class := labels[row]; class != NoClass && weights == nil {
			byClass[class]++
		} else if class != NoClass {
			byClass[class] += weights[row]
		}
	}
	return byClass
}
