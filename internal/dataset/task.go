package dataset

// Rest stands, as a task's negative class, for every class but the positive one.
const Rest = -1

// Task picks the rows of one model out of a label column, and gives each its y.
type Task struct {
	Labels             []uint16
	Positive, Negative int
}

// Append appends an example for each of rows that is in the task. The examples name the rows of
// places, which runs parallel to rows. examples must have room for all the rows.
func (t Task) Append(examples []Example, rows, places []int32) []Example {
	n := len(examples)
	examples = examples[:n+len(rows)]
	// The classes from..from+span count as negative. This form compiles without branches.
	from, span := uint(t.Negative), uint(0)
	if t.Negative == Rest {
		from, span = 0, NoClass-1
	}
	for i, row := range rows {
		class := int(t.Labels[row])
		sign, kept := Negative, 0
		if uint(class)-from <= span {
			kept = 1
		}
		if class == t.Positive {
			sign = 0
		}
		examples[n] = Example(places[i]) | sign
		n += kept | int(^sign>>31)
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
