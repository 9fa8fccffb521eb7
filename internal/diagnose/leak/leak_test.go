package leak

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// data is a label, two honest features, and the columns that a test adds.
type data struct {
	*rand.Rand
	label   Label
	columns []feature.Column
	cells   [][]float64 // by feature
	weights []float64
	grouped bool
}

func newData(seed uint64, rows, classes int) *data {
	d := &data{Rand: rand.New(rand.NewPCG(seed, 20)), label: Label{Classes: classes, Positive: -1}}
	for range rows {
		d.label.Rows = append(d.label.Rows, uint16(d.IntN(classes)))
	}
	d.number("honest", func(_, class int) float64 { return float64(class) + d.NormFloat64() })
	d.number("noise", func(_, _ int) float64 { return d.NormFloat64() })
	return d
}

func (d *data) number(name string, value func(row, class int) float64) {
	d.add(feature.Column{Name: name}, func(row, class int) []float64 { return []float64{value(row, class)} })
}

func (d *data) category(levels int, level func(class int) int) {
	d.add(feature.Column{Name: "c", Categorical: true, Values: names(levels)}, func(_, class int) []float64 {
		values := make([]float64, levels)
		values[level(class)] = 1
		return values
	})
}

func (d *data) add(column feature.Column, values func(row, class int) []float64) {
	first := len(d.cells)
	d.columns, d.cells = append(d.columns, column), append(d.cells, make([][]float64, column.Width())...)
	for row, class := range d.label.Rows {
		for j, value := range values(row, int(class)) {
			d.cells[first+j] = append(d.cells[first+j], value)
		}
	}
}

// noisy returns the class, or at the given rate another.
func (d *data) noisy(class int, rate float64) int {
	if d.Float64() < rate {
		return (class + 1 + d.IntN(d.label.Classes-1)) % d.label.Classes
	}
	return class
}

func names(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("v", i))
	}
	return names
}

// input lays the data out, with the last column as sparse if asked.
func (d *data) input(sparse bool) (*Finder, Rows) {
	footer := &model.Footer{Columns: feature.Columns{Features: slices.Clone(d.columns)}, Settings: model.Settings{PerFile: d.grouped}}
	footer.Columns.Features[len(d.columns)-1].Sparse = sparse
	width, sparseWidth := footer.Columns.Widths()
	x := &dataset.Matrix{Rows: len(d.label.Rows), Width: width}
	rows := Rows{X: x, Weights: d.weights}
	if sparse {
		x.Sparse = &dataset.Sparse{Width: sparseWidth, Starts: []int64{0}}
	}
	for k := range sparseWidth {
		rows.Sparse = append(rows.Sparse, uint32(k))
	}
	for row := range x.Rows {
		for j, cells := range d.cells {
			if j < width {
				x.F64 = append(x.F64, cells[row])
			} else if cells[row] != 0 {
				x.Sparse.Columns, x.Sparse.Values = append(x.Sparse.Columns, uint32(j-width)), append(x.Sparse.Values, cells[row])
			}
		}
		if sparse {
			x.Sparse.Starts = append(x.Sparse.Starts, int64(len(x.Sparse.Columns)))
		}
		if x.HasMissing(row) {
			rows.Incomplete = append(rows.Incomplete, int32(row))
		}
	}
	missing := make([]int64, len(d.columns))
	footer.Columns.CountMissing(missing, x, rows.Incomplete)
	footer.Columns.CountNulls(missing, x)
	for i, count := range missing {
		if count > 0 {
			rows.Missing = append(rows.Missing, model.MissingCount{Column: d.columns[i].Name, Rows: count})
		}
	}
	return NewFinder(footer), rows
}

// find also checks that it does not matter how the last column is stored.
func (d *data) find(t *testing.T) []model.Leak {
	t.Helper()
	finder, rows := d.input(false)
	found := finder.Find(rows, d.label)
	if d.columns[len(d.columns)-1].Traits().KeepsZeros {
		finder, rows = d.input(true)
		if sparse := finder.Find(rows, d.label); !reflect.DeepEqual(sparse, found) {
			t.Errorf("dense rows give %+v, and sparse ones %+v", found, sparse)
		}
	}
	return found
}

func indicator(condition bool) float64 { return float64(dataset.OneIf(condition)) }

func missingIf(condition bool, value float64) float64 {
	if condition {
		return math.NaN()
	}
	return value
}

// bag adds a column of words that say nothing, but for the first.
func (d *data) bag(form feature.Form, first func(class int) float64) {
	const words = 40
	d.add(feature.Column{Name: "c", Form: form, Categorical: form == feature.Bag, Values: names(words)}, func(_, class int) []float64 {
		values := make([]float64, words)
		values[0], values[1+d.IntN(words-1)], values[1+d.IntN(words-1)] = first(class), 1, 1
		return values
	})
}

func TestLeaksAreFound(t *testing.T) {
	for name, test := range map[string]struct {
		classes int
		kind    model.LeakKind
		add     func(d *data)
	}{
		"a noisy copy": {2, model.LeakDecides, func(d *data) {
			d.number("c", func(_, class int) float64 { return d.Float64() - 10*float64(d.noisy(class, 0.03)) })
		}},
		"a copy with gaps": {2, model.LeakDecides, func(d *data) {
			d.number("c", func(_, class int) float64 { return missingIf(d.IntN(3) == 0, float64(d.noisy(class, 0.01))) })
		}},
		"a copy of a rare class whose labels are noisy": {2, model.LeakDecides, func(d *data) {
			d.number("c", func(row, _ int) float64 {
				class := dataset.OneIf(d.IntN(10) == 0)
				d.label.Rows[row] = uint16(d.noisy(class, 0.01))
				return float64(class) + d.Float64()/2
			})
		}},
		"one class of many that is the positive one": {4, model.LeakDecides, func(d *data) {
			d.label.Positive = 2
			d.number("c", func(_, class int) float64 { return indicator(d.noisy(class, 0.01) == 2) + d.Float64()/2 })
		}},
		"a word": {2, model.LeakDecides, func(d *data) {
			d.bag(feature.Bag, func(class int) float64 { return float64(d.noisy(class, 0.02)) })
		}},
		"a map's value": {2, model.LeakDecides, func(d *data) {
			d.bag(feature.Map, func(class int) float64 { return 1 + d.Float64() + float64(d.noisy(class, 0.02)) })
		}},
		"a code for each class": {7, model.LeakMaps, func(d *data) {
			d.number("c", func(_, class int) float64 { return float64(d.noisy(class, 0.01)*3%7) + d.Float64()/2 })
		}},
		"levels that map to two classes": {2, model.LeakMaps, func(d *data) {
			d.category(12, func(class int) int { return d.noisy(class, 0.03) + 2*d.IntN(6) })
		}},
		"levels that map to many classes": {5, model.LeakMaps, func(d *data) {
			d.category(10, func(class int) int { return d.noisy(class, 0.01) + 5*d.IntN(2) })
		}},
		"gaps": {2, model.LeakNull, func(d *data) {
			d.number("c", func(_, class int) float64 { return missingIf(d.noisy(class, 0.02) == 0, d.NormFloat64()) })
		}},
		"values for one class of many": {4, model.LeakNull, func(d *data) {
			d.number("c", func(_, class int) float64 { return missingIf(d.noisy(class, 0.01) != 3, d.NormFloat64()) })
		}},
		"a null level": {2, model.LeakNull, func(d *data) {
			d.category(5, func(class int) int { return max(d.IntN(4), 4*d.noisy(class, 0.02)) })
			d.columns[2].Values, d.columns[2].Nulls = names(4), feature.NullIsLevel
		}},
		"a counter in sorted rows": {3, model.LeakCounter, func(d *data) {
			slices.Sort(d.label.Rows)
			d.number("c", func(row, _ int) float64 { return float64(1000 + 7*row) })
		}},
		"a shuffled counter": {2, model.LeakCounter, func(d *data) {
			order := d.Perm(len(d.label.Rows))
			d.number("c", func(row, _ int) float64 {
				d.label.Rows[row] = uint16(d.noisy(2*order[row]/len(order), 0.25))
				return float64(order[row])
			})
		}},
		"a flag": {2, model.LeakOneSided, func(d *data) {
			d.number("c", func(_, class int) float64 { return indicator(class == 1 && d.IntN(5) == 0) })
		}},
		"a flag's zeros": {3, model.LeakOneSided, func(d *data) {
			d.number("c", func(_, class int) float64 { return indicator(class != 1 || d.IntN(5) > 0) })
		}},
		"a level": {3, model.LeakOneSided, func(d *data) {
			d.category(9, func(class int) int { return d.IntN(8 + dataset.OneIf(class == 2)) })
		}},
		"a word of one class": {2, model.LeakOneSided, func(d *data) {
			d.bag(feature.Bag, func(class int) float64 { return indicator(class == 0 && d.IntN(10) == 0) })
		}},
		"some gaps of one class": {2, model.LeakOneSided, func(d *data) {
			d.number("c", func(_, class int) float64 { return missingIf(class == 1 && d.IntN(4) == 0, d.NormFloat64()) })
		}},
	} {
		for seed, rows := range []int{1500, 2000, 3000, 12_000} {
			d := newData(uint64(seed), rows, test.classes)
			test.add(d)
			if found := d.find(t); len(found) != 1 || found[0].Kind != test.kind || found[0].Column != "c" {
				t.Errorf("%s, in %d rows: got %+v", name, rows, found)
			}
		}
	}
}

func TestCountsAreOfEveryRowThatCounts(t *testing.T) {
	d := newData(1, 20_000, 2)
	want := model.Leak{Kind: model.LeakDecides, Column: "refund", Rule: "refund > 5", Class: 1}
	d.number("refund", func(row, class int) float64 {
		high := d.noisy(class, 0.01)
		switch d.weights = append(d.weights, float64(row%4)); {
		case row%7 == 0:
			d.label.Rows[row] = dataset.NoClass
		case row%4 == 0:
		case high == 1:
			want.Rows, want.Hits = want.Rows+1, want.Hits+int64(class)
		default:
			want.OtherRows, want.OtherHits = want.OtherRows+1, want.OtherHits+int64(class)
		}
		return float64(10 * high)
	})
	if found := d.find(t); !slices.Equal(found, []model.Leak{want}) {
		t.Errorf("got %+v, want %+v", found, want)
	}
}

func TestOneChangedRowDoesNotHideAOneSidedValue(t *testing.T) {
	d := newData(2, 2000, 2)
	d.number("c", func(row, class int) float64 { return indicator(class == 1 && row%4 == 0) })
	d.label.Rows[slices.Index(d.cells[2], 1)] = 0
	if found := d.find(t); len(found) != 1 || found[0].Rule != "c=1" || found[0].Hits != found[0].Rows-1 {
		t.Errorf("got %+v", found)
	}
}

func TestAnIDIsKnownByItsName(t *testing.T) {
	for name, want := range map[string]int{"customer_id": 1, "OrderID": 1, "paid": 0, "income": 0} {
		d := newData(3, 1000, 2)
		d.number(name, func(_, class int) float64 { return math.Round(1e6 * (float64(class) + d.NormFloat64())) })
		if found := d.find(t); len(found) != want {
			t.Errorf("%s: got %+v", name, found)
		}
	}
}

func TestChanceRaisesNoAlarm(t *testing.T) {
	for seed := range uint64(300) {
		d := newData(seed, []int{17, 30, 60, 200}[seed%4], 2+int(seed%3))
		for row := range d.label.Rows {
			if seed%5 < 2 && d.IntN(8) > 0 { // one class is far the commonest
				d.label.Rows[row] = 0
			}
		}
		d.cells[0] = d.cells[1]
		d.number("id", func(row, _ int) float64 { return float64(row) })
		for j := range 10 {
			d.number(fmt.Sprint("flag", j), func(_, _ int) float64 { return indicator(d.IntN(2+j) == 0) })
			d.number(fmt.Sprint("gaps", j), func(_, _ int) float64 { return missingIf(d.IntN(2+j) == 0, d.Float64()) })
		}
		levels := 2 + int(seed%100)
		d.category(levels, func(int) int { return d.IntN(levels) })
		if found := d.find(t); found != nil {
			t.Errorf("seed %d: got %+v", seed, found)
		}
	}
}

func TestAGroupNeedsMoreEvidence(t *testing.T) {
	d := newData(4, 24, 2)
	d.number("c", func(row, _ int) float64 {
		d.label.Rows[row] = uint16(row % 2)
		return float64(row%2) + d.Float64()/2
	})
	alone := d.find(t)
	if d.grouped = true; len(alone) != 1 || d.find(t) != nil {
		t.Errorf("got %+v alone, and %+v as a group", alone, d.find(t))
	}
}

func TestHonestFeaturesRaiseNoAlarm(t *testing.T) {
	easy, strong, words := newData(5, 3000, 3), newData(6, 3000, 2), newData(7, 3000, 2)
	easy.number("c", func(_, class int) float64 { return 100*indicator(class == 0) + float64(class) + easy.NormFloat64() })
	strong.number("c", func(_, class int) float64 { return 2.5*float64(class) + strong.NormFloat64() })
	words.add(feature.Column{Name: "c", Form: feature.Bag, Categorical: true, Values: names(41)}, func(_, class int) []float64 {
		values := make([]float64, 41)
		values[40], values[class+2*words.IntN(20)] = 1, 1
		return values
	})
	for name, d := range map[string]*data{"one easy class": easy, "a strong feature": strong, "each class's own words": words} {
		if found := d.find(t); found != nil {
			t.Errorf("%s: got %+v", name, found)
		}
	}
}

func TestSurpriseIsHypergeometric(t *testing.T) {
	ways := func(n, k int64) *big.Int { return new(big.Int).Binomial(n, k) }
	want, _ := new(big.Rat).SetFrac(new(big.Int).Mul(ways(40, 38), ways(160, 21)), ways(200, 59)).Float64()
	if got := (contingency{rows: 40, hits: 38, otherRows: 160, otherHits: 21}).negLogP(); math.Abs(got+math.Log(want)) > 1e-9 {
		t.Errorf("got %v, want %v", got, -math.Log(want))
	}
}

func BenchmarkFind(b *testing.B) {
	for _, rows := range []int{200, 200_000} {
		d := newData(1, rows, 2)
		for j := range 14 {
			d.number(fmt.Sprint("x", j), func(_, class int) float64 { return float64(class)/2 + d.NormFloat64() })
		}
		finder, input := d.input(false)
		b.Run(fmt.Sprint(rows, " rows"), func(b *testing.B) {
			for b.Loop() {
				finder.Find(input, d.label)
			}
		})
	}
}
