package feature

import "plabatch/internal/ingest/scalar"

// Map is the Form of a map from keys to numbers.
const Map Form = "map"

// numberMap has a feature, COL[key], for each key. It is 0 where the key is absent.
type numberMap Column

func (*numberMap) accepts(shape Shape, _ scalar.Type) bool { return shape == MapShape }

func (c *numberMap) init(Stored) error {
	c.Form = Map
	return nil
}

func (*numberMap) Traits() Traits {
	return Traits{Shape: MapShape, Unit: "key", Levels: true, KeepsZeros: true, Ragged: true}
}

func (c *numberMap) isValid() bool { return c.Length == 0 }
func (c *numberMap) Width() int    { return len(c.Values) }

func (c *numberMap) AppendSuffix(name []byte, i int) []byte {
	return append(append(append(name, '['), c.Values[i]...), ']')
}

func (*numberMap) Encode(chunk Chunk, keys *Vocabulary) (EntryReader, error) {
	return chunk.Elements(keys)
}

func (c *numberMap) Fit(limits Limits) *Fitter {
	f := newFitter(NewVocabulary((*Column)(c), OfLevels, limits.Levels), c.Automatic)
	f.Finish = func(Training) (*Ignored, error) {
		if f.Abandoned() {
			return LeftOut(c.Name, "a map with a missing value or too many keys", "name it in --features to see which"), nil
		}
		return requireLevels((*Column)(c))
	}
	return f
}
