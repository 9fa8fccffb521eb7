package dataset

import "math"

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

// ClassIndex finds each class within a list of rows.
type ClassIndex struct {
	positions [][]int32 // by class, ascending, and then math.MaxInt32
	complete  bool      // every row has a class
}

// IndexClasses returns the index of some rows.
func IndexClasses(from Allocator, labels []uint16, classes int, rows []int32) (*ClassIndex, error) {
	positions, err := Make[int32](from, len(rows)+classes)
	if err != nil {
		return nil, err
	}
	index, complete := make([][]int32, classes), true
	for class, count := range ClassWeights(labels, classes, rows, nil) {
		index[class], positions = positions[:0], positions[int(count)+1:]
	}
	for i, row := range rows {
		if class := labels[row]; class != NoClass {
			index[class] = append(index[class], int32(i))
		} else {
			complete = false
		}
	}
	for class := range index {
		index[class] = append(index[class], math.MaxInt32)
	}
	return &ClassIndex{index, complete}, nil
}

// Lister is Task.Append for a list of rows, a part at a time. With an index, the models of many classes need not each
// read every row's label.
type Lister struct {
	task                 Task
	rows, indices        []int32
	next                 int
	positives, negatives []int32 // what is left of the index's lists
}

// Lister starts at the first of some rows. Their index may be nil.
func (t Task) Lister(rows, indices []int32, index *ClassIndex) Lister {
	l := Lister{task: t, rows: rows, indices: indices}
	if index != nil && t.Negative != Rest {
		l.positives, l.negatives = index.positions[t.Positive], index.positions[t.Negative]
	} else if index != nil && index.complete {
		l.positives = index.positions[t.Positive]
	}
	return l
}

// Append appends the examples of the rows before end. examples must have capacity for them, and without an index for
// all those rows.
func (l *Lister) Append(examples []Example, end int) []Example {
	from, n, indices := l.next, len(examples), l.indices
	l.next = end
	switch {
	case l.positives == nil:
		return l.task.Append(examples, l.rows[from:end], indices[from:end])
	case l.negatives == nil:
		added := examples[n : n+end-from]
		for i, row := range indices[from:end] {
			added[i] = Example(row) | Negative
		}
		for ; int(l.positives[0]) < end; l.positives = l.positives[1:] {
			added[int(l.positives[0])-from] &^= Negative
		}
		return examples[:n+len(added)]
	}
	positives, negatives, i, j := l.positives, l.negatives, 0, 0
	for examples = examples[:cap(examples)]; int(min(positives[i], negatives[j])) < end; n++ {
		negative := int(uint32(negatives[j]-positives[i]) >> 31) // the classes come in random order, so this must not branch
		examples[n] = Example(indices[min(positives[i], negatives[j])]) | Example(negative<<31)
		i, j = i+1-negative, j+negative
	}
	l.positives, l.negatives = positives[i:], negatives[j:]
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

// Indices returns 0 to n-1, on the heap.
func Indices[T int | int32 | uint32 | int64](n int) []T {
	indices := make([]T, n)
	for i := range indices {
		indices[i] = T(i)
	}
	return indices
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
