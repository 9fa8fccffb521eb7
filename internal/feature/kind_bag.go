package feature

import "plabatch/internal/ingest/scalar"

// Bag is the Form of a categorical list.
const Bag Form = "bag"

// bag is a list of categories. The feature COL=value is 1 if the list holds the value.
type bag Column

func (*bag) accepts(shape Shape, _ scalar.Type) bool { return shape == ListShape }

func (c *bag) init(Stored) error {
	c.Form = Bag
	return nil
}

func (*bag) Traits() Traits {
	return Traits{Shape: ListShape, Unit: "level", Levels: true, Indicators: true, KeepsZeros: true, Ragged: true}
}

func (*bag) isValid() bool                            { return true }
func (c *bag) Width() int                             { return len(c.Values) }
func (c *bag) AppendSuffix(name []byte, i int) []byte { return (*category)(c).AppendSuffix(name, i) }

func (*bag) Encode(chunk Chunk, levels *Vocabulary) (EntryReader, error) {
	return chunk.Elements(levels)
}

func (c *bag) Fit(limits Limits) *Fitter {
	f := newFitter(NewVocabulary((*Column)(c), OfLevels, limits.Levels), c.Automatic)
	f.Finish = func(Training) (*Ignored, error) { return requireLevels((*Column)(c)) }
	return f
}
