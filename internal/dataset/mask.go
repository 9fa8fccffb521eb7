package dataset

// Mask selects rows by position. The nil mask selects all of them.
type Mask []bool

// Has reports whether a row is selected.
func (m Mask) Has(position int) bool { return m == nil || m[position] }

// From returns the mask of the rows that start at a position.
func (m Mask) From(position int) Mask {
	if m == nil {
		return nil
	}
	return m[position:]
}

// Count returns how many of the first n rows are selected.
func (m Mask) Count(n int) (count int) {
	if m == nil {
		return n
	}
	for _, selected := range m[:n] {
		if selected {
			count++
		}
	}
	return count
}

// OneIf returns 1 or 0, without a branch.
func OneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
