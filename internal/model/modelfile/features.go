package modelfile

import (
	"sort"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
)

// featureNames names a run's terms by their places, which serve as their codes.
type featureNames struct {
	dense []string
	terms int
	// sparse has the columns of the other terms, and starts the first term of each.
	sparse []*feature.Column
	starts []uint32
	last   int // the column of the last name, which is most often the next one's too
	buffer []byte
}

func newFeatureNames(footer *model.Footer) *featureNames {
	n := &featureNames{dense: footer.DenseTerms(), terms: footer.DenseWidth()}
	for i := range footer.Columns.Features {
		if column := &footer.Columns.Features[i]; column.Sparse {
			n.sparse, n.starts, n.terms = append(n.sparse, column), append(n.starts, uint32(n.terms)), n.terms+column.Width()
		}
	}
	n.starts = append(n.starts, uint32(n.terms))
	return n
}

// of returns a term's name, which lasts until the next call.
func (n *featureNames) of(term uint32) string {
	if int(term) < len(n.dense) {
		return n.dense[term]
	}
	if term < n.starts[n.last] || term >= n.starts[n.last+1] {
		n.last = sort.Search(len(n.starts), func(i int) bool { return n.starts[i] > term }) - 1
	}
	n.buffer = n.sparse[n.last].AppendFeatureName(n.buffer[:0], int(term-n.starts[n.last]))
	return unsafe.String(unsafe.SliceData(n.buffer), len(n.buffer))
}

// featuresField names the features in each row, so that a row can be used on its own.
func featuresField(footer *model.Footer) tablefile.Field[Row] {
	names, dense := newFeatureNames(footer), footer.DenseWidth()
	indexed := &tablefile.Names{Count: names.terms, At: names.of}
	termOf := func(m *Row, k int) uint32 {
		if k < dense {
			return uint32(k)
		}
		return uint32(dense) + m.Sparse[k-dense]
	}
	return tablefile.Field[Row]{Name: "features", Codec: tablefile.Codec[Row]{
		Type: arrow.ListOf(arrow.BinaryTypes.String),
		Put: func(to *tablefile.Column, m *Row) {
			added := to.AddNames(indexed, len(m.W))
			for k := range added {
				added[k] = termOf(m, k)
			}
		},
		Open: func(from arrow.Array) tablefile.Getter[Row] {
			list := from.(array.ListLike)
			stored := list.ListValues().(tablefile.Strings)
			return func(i int, m *Row) {
				first, end := list.ValueOffsets(i)
				same := int(end-first) == dense+len(m.Sparse) && ascendsBelow(m.Sparse, names.terms-dense)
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
