package predict

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// A row group is held in memory until it reaches one of these.
const (
	groupRows      = 1 << 17
	groupCells     = 1 << 21 // predictions and probabilities
	groupKeptBytes = 32 << 20
)

// rowGroup is some rows of the output.
type rowGroup struct {
	rows, maxRows int
	kept          [][]arrow.Array // for each column, its pieces
	keptBytes     uint64
	labels        []predictionColumns
}

// predictionColumns holds one label's predictions. dataset.NoClass and NaN are null.
type predictionColumns struct {
	classes               []uint16
	scores, probabilities []float64
	// allClasses has a probability for each of width classes, row by row. width is 0 unless they are wanted.
	allClasses []float64
	width      int
	calibrated bool
	reasons    reasons
}

// capacity returns how many more rows fit.
func (g *rowGroup) capacity() int {
	if g.keptBytes >= groupKeptBytes {
		return 0
	}
	return g.maxRows - g.rows
}

// extend adds the rows from..to of the kept columns, and space for their predictions.
func (g *rowGroup) extend(kept []arrow.Array, from, to int) {
	for i, column := range kept {
		g.kept[i] = append(g.kept[i], array.NewSlice(column, int64(from), int64(to)))
		g.keptBytes += column.Data().SizeInBytes()
	}
	for i := range g.labels {
		a := &g.labels[i]
		a.classes, a.scores = grown(a.classes, g.rows, to-from), grown(a.scores, g.rows, to-from)
		if r := &a.reasons; r.count > 0 {
			r.byRow = grown(r.byRow, g.rows, to-from)
		}
		if a.calibrated {
			a.probabilities, a.allClasses = grown(a.probabilities, g.rows, to-from), grown(a.allClasses, g.rows*a.width, (to-from)*a.width)
		}
	}
	g.rows += to - from
}

func grown[T any](values []T, used, more int) []T {
	return slices.Grow(values[:used], more)[:used+more]
}

// set stores predictions for some rows, at their rows plus shift.
func (a *predictionColumns) set(shift int, in classify.Input, p *classify.Predictions) {
	if a.reasons.count > 0 {
		a.reasons.set(shift, in, p)
	}
	for i, row := range p.Rows {
		row := int(row) + shift
		a.classes[row], a.scores[row] = p.Classes[i], p.Scores[i]
		if a.calibrated {
			a.setProbabilities(row, p.Rule, p.Classes[i], p.Probabilities(i))
		}
	}
}

func (a *predictionColumns) setProbabilities(row int, r *classify.Rule, predicted uint16, probabilities []float64) {
	switch {
	case probabilities == nil:
		a.probabilities[row] = math.NaN()
		return
	case r.Decision == classify.BySign:
		a.probabilities[row] = probabilities[1]
	default:
		a.probabilities[row] = probabilities[r.IndexOf(predicted)]
	}
	all, absent := a.allClasses[row*a.width:][:a.width], 0.0
	if r.AgainstRest() { // it cannot tell the other classes apart
		absent = math.NaN()
	}
	for class := range all {
		all[class] = absent
	}
	for k := 0; k < len(r.Classes) && a.width > 0; k++ {
		if class := r.Classes[k]; class != dataset.NoClass {
			all[class] = probabilities[k]
		}
	}
}

// arrays returns the first rows of the columns. classes holds the label's values.
func (a *predictionColumns) arrays(ctx context.Context, rows int, classes arrow.Array, asDictionary bool) ([]arrow.Array, error) {
	indices := nullable(arrow.PrimitiveTypes.Uint16, a.classes[:rows], func(index uint16) bool { return index == dataset.NoClass })
	columns := []arrow.Array{nil, nullable(arrow.PrimitiveTypes.Float64, a.scores[:rows], math.IsNaN)}
	var err error
	// Parquet stores the usual types by dictionary, and handing it one saves it hashing every row.
	if kind := classes.DataType(); asDictionary && (arrow.IsSignedInteger(kind.ID()) || kind.ID() == arrow.STRING) {
		columns[0] = array.NewDictionaryArray(&arrow.DictionaryType{IndexType: indices.DataType(), ValueType: kind}, indices, classes)
	} else if columns[0], err = compute.TakeArray(ctx, classes, indices); err != nil {
		return nil, err
	}
	if !a.calibrated {
		return columns, nil
	}
	probabilities := nullable(arrow.PrimitiveTypes.Float64, a.probabilities[:rows], math.IsNaN)
	columns = append(columns, probabilities)
	if a.width == 0 {
		return columns, nil
	}
	maps, err := a.classMaps(ctx, probabilities, classes)
	return append(columns, maps), err
}

// classMaps returns a map from class to probability for each row that has a probability.
func (a *predictionColumns) classMaps(ctx context.Context, probabilities, classes arrow.Array) (arrow.Array, error) {
	offsets, indices, values := []int32{0}, []uint16{}, []float64{}
	for row := range probabilities.Len() {
		for class, p := range a.allClasses[row*classes.Len():][:classes.Len()] {
			if probabilities.IsValid(row) && !math.IsNaN(p) {
				indices, values = append(indices, uint16(class)), append(values, p)
			}
		}
		offsets = append(offsets, int32(len(indices)))
	}
	keys, err := compute.TakeArray(ctx, classes, nullable(arrow.PrimitiveTypes.Uint16, indices, func(uint16) bool { return false }))
	if err != nil {
		return nil, err
	}
	kind := arrow.MapOf(classes.DataType(), arrow.PrimitiveTypes.Float64)
	items := nullable(arrow.PrimitiveTypes.Float64, values, math.IsNaN)
	entries := array.NewData(kind.Elem(), len(indices), []*memory.Buffer{nil}, []arrow.ArrayData{keys.Data(), items.Data()}, 0, 0)
	buffers := []*memory.Buffer{probabilities.Data().Buffers()[0], memory.NewBufferBytes(dataset.Bytes(offsets))}
	return array.MakeFromData(array.NewData(kind, probabilities.Len(), buffers, []arrow.ArrayData{entries}, probabilities.NullN(), 0)), nil
}

// nullable returns a view of values as an Arrow array.
func nullable[T dataset.Plain](kind arrow.DataType, values []T, isNull func(T) bool) arrow.Array {
	var validity *memory.Buffer
	nulls := 0
	if first := slices.IndexFunc(values, isNull); first >= 0 {
		bits := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(len(values)))))
		for i := first; i < len(values); i++ {
			if isNull(values[i]) {
				bitutil.ClearBit(bits, i)
				nulls++
			}
		}
		validity = memory.NewBufferBytes(bits)
	}
	buffers := []*memory.Buffer{validity, memory.NewBufferBytes(dataset.Bytes(values))}
	return array.MakeFromData(array.NewData(kind, len(values), buffers, nil, nulls, 0))
}
