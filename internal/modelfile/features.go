package modelfile

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/model"
)

// featureNames names a run's terms by their places, which serve as their codes.
type featureNames struct {
	footer       *model.Footer
	names        []string // a sparse feature's is made when it is first needed
	dense, terms int
}

func (n *featureNames) of(term uint32) string {
	if len(n.names) <= int(term) {
		n.names = append(n.names, make([]string, n.terms-n.dense)...)
	}
	if n.names[term] == "" && int(term) >= n.dense {
		n.names[term] = n.footer.Columns.FeatureName(int(term))
	}
	return n.names[term]
}

// featuresField names the features in each row, so that a row can be used on its own.
func featuresField(footer *model.Footer) field[model.Model] {
	names := &featureNames{footer: footer, names: footer.DenseTerms(), dense: footer.DenseWidth(), terms: footer.Terms()}
	termOf := func(m *model.Model, k int) uint32 {
		if k < names.dense {
			return uint32(k)
		}
		return uint32(names.dense) + m.Sparse[k-names.dense]
	}
	return field[model.Model]{"features", codec[model.Model]{
		arrow.ListOf(arrow.BinaryTypes.String),
		func(to *column, m *model.Model) {
			to.children[0].names = names
			for k := range m.W {
				addNumbers(to.children[0], termOf(m, k))
			}
			to.endList()
		},
		func(from arrow.Array) getter[model.Model] {
			list := from.(array.ListLike)
			stored := list.ListValues().(texts)
			return func(i int, m *model.Model) {
				first, end := list.ValueOffsets(i)
				same := int(end-first) == names.dense+len(m.Sparse) && ascendsBelow(m.Sparse, names.terms-names.dense)
				for k := 0; k < int(end-first) && same; k++ {
					same = stored.Value(int(first)+k) == names.of(termOf(m, k))
				}
				if !same {
					m.W = nil // weights of other features are of no use, so the row is refused
				}
			}
		},
	}}
}

func ascendsBelow(values []uint32, limit int) bool {
	for i, value := range values {
		if int(value) >= limit || i > 0 && value <= values[i-1] {
			return false
		}
	}
	return true
}
