package classify

import (
	"slices"

	"plabatch/internal/model"
)

// shareFeatures gives the classifier's stored models weights for the same sparse features: all the
// run's if between them they have a good part, and otherwise only those that any has. A small group's
// classifier thus stays small, and a large one needs no look-up.
func (c *Classifier) shareFeatures(f *model.Footer) {
	_, width := f.Columns.Widths()
	if width == 0 {
		return
	}
	c.Sparse = []uint32{}
	c.renumber = !slices.ContainsFunc(c.Models, func(m *model.Model) bool { return len(m.Sparse) >= width/4 })
	if c.renumber {
		for _, m := range c.Models {
			c.Sparse = append(c.Sparse, m.Sparse...)
		}
		slices.Sort(c.Sparse)
		c.Sparse = slices.Clone(slices.Compact(c.Sparse))
	} else {
		for feature := range width {
			c.Sparse = append(c.Sparse, uint32(feature))
		}
	}
	c.Models = slices.Clone(c.Models)
	for k, m := range c.Models {
		c.Models[k] = m.WithSparse(c.Sparse)
	}
}
