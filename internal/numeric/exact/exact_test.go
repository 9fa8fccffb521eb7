package exact

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"plabatch/internal/short"
)

// precise returns a value with room for any sum of float64 products.
func precise(value float64) *big.Float { return new(big.Float).SetPrec(4400).SetFloat64(value) }

func product(a, b float64) *big.Float { return precise(0).Mul(precise(a), precise(b)) }

func trueDot[W, X Float](w []W, x []X, rest []int16, bias, threshold float64) *big.Float {
	sum := precise(0).Sub(precise(bias), precise(threshold))
	for j := range w {
		sum.Add(sum, product(float64(w[j]), float64(x[j])))
	}
	for j, part := range rest {
		sum.Add(sum, product(float64(w[j]), float64(part)))
	}
	return sum
}

// draw returns values whose exponents lie within spread of a random one, subnormals included.
func draw[T Float](random *rand.Rand, n int) []T {
	_, top := math.Frexp(LimitsOf[T]().Huge)
	_, bottom := math.Frexp(LimitsOf[T]().Tiny * LimitsOf[T]().Roundoff)
	centre := []int{0, 0, bottom, bottom / 2, top / 2, top}[random.IntN(6)]
	spread := []int{1, 30, 2000}[random.IntN(3)]
	values := make([]T, n)
	for j := range values {
		exponent := min(top, max(bottom, centre+random.IntN(2*spread)-spread))
		values[j] = T(math.Ldexp(2*random.Float64()-1, exponent))
	}
	return values
}

func checkDot[W, X Float](t *testing.T, w []W, x []X, rest []int16, bias, threshold float64) {
	t.Helper()
	got, want := Dot(w, x, rest, bias, threshold), trueDot(w, x, rest, bias, threshold)
	rounded, _ := want.Float64()
	near := got == rounded || math.Abs(got-rounded) <= math.Abs(rounded)/1000+math.SmallestNonzeroFloat64
	if math.IsNaN(got) || precise(got).Sign() != want.Sign() || !near {
		t.Fatalf("Dot(%v, %v, %v, %v, %v) = %v, want %.17g", w, x, rest, bias, threshold, got, want)
	}
}

func testDot[W, X Float](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range short.Rounds(2000) {
		n := trial % 40
		w, x := draw[W](random, n), draw[X](random, n)
		checkDot(t, w, x, nil, draw[float64](random, 1)[0], 0)

		if sum, _ := trueDot(w, x, nil, 0, 0).Float64(); math.Abs(sum) < math.MaxFloat64 {
			checkDot(t, w, x, nil, -sum, 0)
			checkDot(t, w, x, nil, 0, math.Nextafter(sum, 0))
		}

		for j := range n { // an exact tie, however large its terms
			w, x = append(w, -w[j]), append(x, x[j])
		}
		checkDot(t, w, x, nil, 1, 1)
		checkDot(t, append(w, draw[W](random, 1)...), append(x, draw[X](random, 1)...), nil, 0, 0)
	}
}

func TestDot(t *testing.T) {
	t.Run("float32", testDot[float32, float32])
	t.Run("mixed", testDot[float64, float32])
	t.Run("float64", testDot[float64, float64])
}

func TestDotAtTheLimits(t *testing.T) {
	const least, greatest = math.SmallestNonzeroFloat64, math.MaxFloat64
	checkDot(t, []float64{least}, []float64{-least}, nil, 0, 0)
	checkDot(t, []float64{greatest, greatest}, []float64{greatest, greatest}, nil, 0, 0)
	checkDot(t, []float64{greatest, least, greatest}, []float64{greatest, least, -greatest}, nil, 0, 0)
	checkDot(t, []float64{greatest}, []float64{-2}, nil, greatest, -greatest)
}

func TestDotCountsRest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range short.Rounds(2000) {
		w := draw[float64](random, 1+trial%5)
		x, rest := make([]float64, len(w)), make([]int16, len(w))
		for j := range w {
			value := random.Int64N(1 << 62)
			x[j] = float64(value)
			rest[j] = int16(value - int64(x[j]))
		}
		if sum, _ := trueDot(w, x, nil, 0, 0).Float64(); !math.IsInf(sum, 0) {
			checkDot(t, w, x, rest, -sum, 0)
		}
	}
}

func TestDotOfNonFiniteIsNaN(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for at := range 4 {
			v := []float64{0, 1, 1, 1}
			v[at] = bad
			if got := Dot(v[:1], v[1:2], nil, v[2], v[3]); !math.IsNaN(got) {
				t.Errorf("%v gave %v", v, got)
			}
		}
	}
}

func testSlack[T Float](t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for trial := range short.Rounds(3000) {
		n := 1 + trial%70
		w, x := draw[T](random, n), draw[T](random, n)
		if trial%10 == 0 { // every addition errs as far as it can, and the same way
			for j := range w {
				w[j], x[j] = 1, T(LimitsOf[T]().Roundoff)
			}
			x[0] = 1
		}
		var sum T
		magnitude := 0.0
		for j := range w {
			sum += w[j] * x[j]
			magnitude += math.Abs(float64(w[j]) * float64(x[j]))
		}
		slack := Slack[T](n, magnitude)
		if math.IsInf(slack, 1) && magnitude >= LimitsOf[T]().Huge {
			continue
		}
		if off := trueDot(w, x, nil, 0, float64(sum)); off.Abs(off).Cmp(precise(slack)) > 0 || math.IsInf(slack, 0) {
			t.Fatalf("%v·%v is off by %g, with slack %g", w, x, off, slack)
		}
	}
}

func TestSlack(t *testing.T) {
	t.Run("float32", testSlack[float32])
	t.Run("float64", testSlack[float64])
	for _, slack := range []float64{Slack[float32](1, 1e38), Slack[float32](1<<21, 1), Slack[float64](1, math.NaN())} {
		if !math.IsInf(slack, 1) {
			t.Errorf("slack %v where there is no bound", slack)
		}
	}
}

func TestAbove(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for trial := range short.Rounds(2000) {
		sum, want := 0.0, precise(0)
		terms := draw[float64](random, 1+trial%30)
		for _, term := range terms {
			sum += term * term
			want.Add(want, product(term, term))
		}
		if got := Above(sum, len(terms)); precise(got).Cmp(want) < 0 || got > sum*(1+1e-13)+1e-300 {
			t.Fatalf("Above(%v, %d) = %v, for %.20g", sum, len(terms), got, want)
		}
	}
}

func testNorm[T Float](t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for trial := range short.Rounds(2000) {
		v := draw[T](random, 1+trial%30)
		want, _ := new(big.Float).SetPrec(200).Sqrt(trueDot(v, v, nil, 0, 0)).Float64()
		got := Norm(v[1:], float64(v[0]))
		if got != want && !(math.Abs(got-want) <= float64(len(v)+3)*0x1p-53*want+math.SmallestNonzeroFloat64) {
			t.Fatalf("Norm(%v) = %v, want %v", v, got, want)
		}
	}
}

func TestNorm(t *testing.T) {
	t.Run("float32", testNorm[float32])
	t.Run("float64", testNorm[float64])
	if zero, infinite, nan := Norm([]float64{0}, 0), Norm([]float64{1}, math.Inf(-1)), Norm([]float64{math.NaN()}, 1); zero != 0 || !math.IsInf(infinite, 1) || !math.IsNaN(nan) {
		t.Errorf("got %v, %v and %v", zero, infinite, nan)
	}
}
