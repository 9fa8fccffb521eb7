package gate

// Comparison weighs the rows that both a classifier and the one that it would replace have predicted.
type Comparison struct {
	Rows                   int64
	Weight, SquaredWeights float64
	// Right is what today's gets right. Worse is what only the previous one does, and Better only today's.
	Right, Worse, Better float64
}

// Count adds a row.
func (c *Comparison) Count(weight float64, rightBefore, rightNow bool) {
	row := Comparison{Rows: 1, Weight: weight, SquaredWeights: weight * weight}
	switch {
	case rightNow && rightBefore:
		row.Right = weight
	case rightNow:
		row.Right, row.Better = weight, weight
	case rightBefore:
		row.Worse = weight
	}
	c.Add(row)
}

// Add adds the rows of another comparison.
func (c *Comparison) Add(other Comparison) {
	c.Rows += other.Rows
	c.Weight += other.Weight
	c.SquaredWeights += other.SquaredWeights
	c.Right += other.Right
	c.Worse += other.Worse
	c.Better += other.Better
}

// Accuracies returns today's accuracy and the previous one.
func (c *Comparison) Accuracies() (now, before float64) {
	return c.Right / c.Weight, (c.Right + c.Worse - c.Better) / c.Weight
}
