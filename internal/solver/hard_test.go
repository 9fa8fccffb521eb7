package solver

import (
	"hash/crc32"
	"math"
	"testing"

	"plabatch/internal/audit"
	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// expectAudited is expect for problems too wide for the rational checker of witnesses.
func expectAudited(t *testing.T, p Problem, wantSeparable bool) Outcome {
	t.Helper()
	outcome, err := Decide(t.Context(), nil, p)
	_, minimal, _ := audit.Witness(t.Context(), p.X, outcome.Witness)
	if err != nil || minimal == wantSeparable || (outcome.Separator != nil) != wantSeparable {
		t.Fatalf("got the separator %v, the witness %v and the error %v", outcome.Separator, outcome.Witness, err)
	}
	return outcome
}

// Each column differs from the one before by less, until the last does so in the twelfth digit.
func TestAlmostDependentColumns(t *testing.T) {
	const width = 70
	for seed := range 6 {
		random := audittest.Seeded(seed)
		x := audittest.Normal(random, 20*width, width)
		for at := range x.F64 {
			if j := at % width; j > 0 {
				x.F64[at] = x.F64[at-1] + x.F64[at]*math.Pow(10, -float64(j*(7+seed))/width)
			}
		}
		_, examples := audittest.Planted(random, x, 0.02*float64(seed%2))
		expectAudited(t, problemOf(t, x, examples, true), seed%2 == 0)
	}
}

func TestThinMargins(t *testing.T) {
	const width = 70
	for seed, margin := range []float64{1e-6, 1e-6, 1e-9, 1e-9} {
		random := audittest.Seeded(seed)
		x := audittest.Normal(random, 12*width, width)
		plane, examples := audittest.Planted(random, x, 0)
		// Some rows move to within the margin of the plane, and with an odd seed a few cross it.
		for i := range 5 * width {
			wanted := examples[i].Y() * margin * (1 + random.Float64())
			if seed%2 == 1 && i%7 == 0 {
				wanted = -wanted
			}
			distance := (wanted - x.Score(plane, i)) / linalg.Dot(plane.W, plane.W)
			for j, weight := range plane.W {
				x.F64[i*width+j] += distance * weight
			}
		}
		expectAudited(t, problemOf(t, x, examples, true), seed%2 == 0)
	}
}

// nearlyTrained returns planted rows of whole numbers, which are the same on every CPU, and a start
// that is near their plane.
func nearlyTrained(t *testing.T, rows, width, flipEvery int) Problem {
	random := audittest.Seeded(width)
	whole := func(_, _ int) float64 { return float64(random.IntN(2001) - 1000) }
	x, plane, labels := audittest.Matrix(rows, width, whole), dataset.Plane{W: audittest.Matrix(1, width, whole).F64, Bias: 0.5}, make([]int, rows)
	for i := range labels {
		if (x.Score(plane, i) > 0) != (i%flipEvery == flipEvery-1) {
			labels[i] = 1
		}
	}
	for j := range plane.W {
		plane.W[j] += float64(random.IntN(81) - 40)
	}
	p := problemOf(t, audittest.Narrowed(x), audittest.Labelled(labels...), true)
	p.Start = plane
	return p
}

func TestNewtonFindsAWideMarginWithLittleWork(t *testing.T) {
	p := nearlyTrained(t, 8000, 130, math.MaxInt)
	margin := func(plane dataset.Plane) float64 {
		least := math.Inf(1)
		for _, e := range p.Examples {
			least = min(least, e.Y()*p.X.Score(plane, e.Row()))
		}
		return least / exact.Norm(p.Scaler.Scale(plane).W, 0)
	}
	// The active set alone needs about twice this.
	p.Budget = 3e7
	p.Start = *expectAudited(t, p, true).Separator
	if widest, _ := Widest(t.Context(), nil, p); widest == nil || margin(p.Start) < 0.4*margin(*widest) {
		t.Errorf("the margin is %v, and the widest plane is %v", margin(p.Start), widest)
	}
}

// CI runs this on arm64 too. A change to the search changes the checksums, but alike on every CPU.
func TestSameBitsOnEveryCPU(t *testing.T) {
	for _, c := range []struct {
		rows, width, flipEvery int
		want                   uint32
	}{{900, 21, math.MaxInt, 0x6e1082c0}, {900, 21, 50, 0xb944c4e3}, {2000, 75, math.MaxInt, 0x44df8135}, {2000, 75, 50, 0xfd7e3920}} {
		outcome := expectAudited(t, nearlyTrained(t, c.rows, c.width, c.flipEvery), c.flipEvery == math.MaxInt)
		evidence := dataset.Bytes(outcome.Witness)
		if outcome.Separator != nil {
			evidence = dataset.Bytes(append(outcome.Separator.W, outcome.Separator.Bias))
		}
		if got := crc32.ChecksumIEEE(evidence); got != c.want {
			t.Errorf("%d × %d: the checksum is %#x, want %#x", c.rows, c.width, got, c.want)
		}
	}
}
