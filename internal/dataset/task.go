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
	n := len(examples)
	added := examples[n : n+len(rows)]
	if t.label(added, rows, indices) {
		return examples[:n+len(rows)]
	}
	// Dropping rows in a second loop lets the first one's cache misses overlap.
	kept := 0
	for _, e := range added {
		added[kept] = e
		if e != leftOut {
			kept++
		}
	}
	return examples[:n+kept]
}

// leftOut stands for a row that is not in a task.
const leftOut = ^Example(0)

// label writes an example, or leftOut, for each of rows. It reports whether all are in the task.
func (t Task) label(examples []Example, rows, indices []int32) bool {
	// The classes from..from+span count as negative. This form compiles without branches.
	from, span := uint32(t.Negative), uint32(0)
	if t.Negative == Rest {
		from, span = 0, NoClass-1
	}
	examples = examples[:len(rows)]
	indices = indices[:len(rows)]
	labels := t.Labels
	positive := uint32(t.Positive)
	var marks Example
	for i, row := range rows {
		class, mark := uint32(labels[row]), leftOut
		if class-from <= span {
			mark = Negative
		}
		if class == positive {
			mark = 0
		}
		examples[i], marks = Example(indices[i])|mark, marks|mark
	}
	return marks != leftOut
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
