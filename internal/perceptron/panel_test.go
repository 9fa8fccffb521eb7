package perceptron

import (
	"math/rand/v2"
	"slices"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
)

// counted is an allocator that tells how often it was asked.
type counted struct{ calls *int }

func (c counted) Alloc(size int) ([]byte, error) {
	*c.calls++
	return dataset.Heap{}.Alloc(size)
}

// usesPanel reports whether training asks for more memory than the reference kernel does, which for
// short rows only a panel explains.
func usesPanel(t *testing.T, o Options, problems []Problem) bool {
	var fast, reference int
	trainIn(t, counted{&fast}, kernel.Available()[0], o, problems)
	trainIn(t, counted{&reference}, kernel.Reference, o, problems)
	return fast > reference
}

func TestPanelsFollowTheBook(t *testing.T) {
	if kernel.Available()[0] == kernel.Vek {
		t.Skip("only the assembly kernels have a panel")
	}
	rounds, inPanel := 0, 0
	for _, width := range []int{1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 33, 48} {
		r := rand.New(rand.NewPCG(uint64(width), 3))
		for round := range 4 {
			o := Options{pick(r, Classic, Averaged, Pocket), Cyclic, trialEpochs + leastPanelEpochs + r.IntN(3), pick(r, 0, 0, 5)}
			rows, sets := 4*width+pick(r, 20, 60), 8
			if round < 2 && width < 5 {
				rows, sets = 2*kernel.ActRows+100, 4 // several acts and stretches
			}
			var problems []Problem
			for range sets {
				some := problemsOn(t, r, rows+r.IntN(rows/2), width, round%2 == 0, o.Order)
				problems = append(problems, some[:min(len(some), 3)]...)
			}
			checkAgainstTheBook(t, o, problems)
			if rounds++; usesPanel(t, o, problems) {
				inPanel++
			}
		}
	}
	if inPanel < rounds*3/4 {
		t.Errorf("only %d of %d rounds used a panel", inPanel, rounds)
	}
}

func TestARunLeavesAPanelToSkipRows(t *testing.T) {
	r, o := rand.New(rand.NewPCG(1, 4)), Options{Rule: Averaged, Order: Cyclic, Epochs: 40}
	var problems []Problem
	for range 12 {
		// A far start keeps mistakes common for some epochs, and then they become rare.
		x := newMatrix(1100, 2, false, r.NormFloat64)
		p := plain(prepare(t, Rows{X: x}, o.Order), planted(r, x, 1e-4))
		p.Start = &dataset.Plane{W: []float64{0, 2000}}
		problems = append(problems, p)
	}
	checkAgainstTheBook(t, o, problems)
	screened := slices.ContainsFunc(problems, func(p Problem) bool {
		epochs, _ := screenedEpochs[float64](t, o, p)
		return epochs > 0
	})
	if !screened || kernel.Available()[0] != kernel.Vek && !usesPanel(t, o, problems) {
		t.Error("the test needs both a screen and a panel")
	}
}
