package feature

import "plabatch/internal/ingest/scalar"

// SparseVector is the Form of a vector that is mostly zeros.
const SparseVector Form = "sparse vector"

// sparseVector is a Spark vector. It becomes a plain vector if it is short or has many non-zeros.
type sparseVector Column

func (*sparseVector) accepts(shape Shape, _ scalar.Type) bool { return shape == SparkShape }

func (c *sparseVector) init(in Stored) (err error) {
	if c.Length, err = in.Length(); c.Length > minSparseWidth && (!in.Disjoint || !c.canBeDense()) {
		c.Form = SparseVector
	}
	return err
}

func (c *sparseVector) canBeDense() bool { return c.Length <= MaxDenseFeatures }
func (c *sparseVector) isValid() bool    { return c.Length > 0 }
func (*sparseVector) Traits() Traits     { return Traits{Shape: ListShape, KeepsZeros: true, Ragged: true} }
func (c *sparseVector) Width() int       { return c.Length }

func (c *sparseVector) AppendSuffix(name []byte, i int) []byte {
	return (*vector)(c).AppendSuffix(name, i)
}

func (c *sparseVector) Encode(chunk Chunk, _ *Vocabulary) (EntryReader, error) {
	return chunk.NonZeros(c.Length)
}

func (c *sparseVector) Fit(limits Limits) *Fitter {
	f := newFitter(nil, c.canBeDense())
	if c.canBeDense() {
		f.maxCount = limits.Rows * int64(c.Length) / cellsPerEntry
	}
	f.Finish = func(t Training) (*Ignored, error) {
		if f.Abandoned() || c.canBeDense() && f.count.Load()*cellsPerEntry > t.Rows*int64(c.Length) {
			c.Form = ""
		}
		return nil, nil
	}
	return f
}
