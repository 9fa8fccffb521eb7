package gate

import (
	"fmt"
	"math"
	"slices"

	"plabatch/internal/diagnose/finding"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
)

// falseAlarms is the most chance that one gate fails a run whose groups all meet its limit.
const falseAlarms = 0.002

// rounding forgives the last bit of a share that equals a gate's limit.
const rounding = 1e-12

// fault is a reason to fail a subject.
type fault struct {
	code          finding.Code
	model, reason string  // model is set if the fault is of only one
	chance        float64 // that a subject which just meets the limit does as badly
}

type faults []fault

// add adds a fault, unless chance explains it even in a run of one group.
func (f *faults) add(code finding.Code, chance float64, format string, args ...any) {
	if chance < falseAlarms {
		*f = append(*f, fault{code: code, reason: fmt.Sprintf(format, args...), chance: chance})
	}
}

// confirmed returns the faults that chance cannot explain among so many subjects.
func (f faults) confirmed(subjects int) faults {
	return slices.DeleteFunc(f, func(each fault) bool { return each.chance*float64(subjects) >= falseAlarms })
}

// atMost returns the chance of at most k successes in n trials that each succeed with chance p. The
// counts need not be whole.
func atMost(k, n, p float64) float64 {
	if k >= n {
		return 1
	}
	return mathext.RegIncBeta(n-k, k+1, 1-p)
}

// chanceOfFall bounds the chance that the given shares of some rows get worse and get better, if the true fall
// in accuracy is at most limit. It is Chernoff's bound, at the likeliest shares that differ by the limit
// (Tango, 1998). With a limit of 0 that is McNemar's test.
func chanceOfFall(worse, better, rows, limit float64) float64 {
	if worse-better <= limit+rounding {
		return 1
	}
	b := (2-worse+better)*limit - worse - better
	likeliest := (math.Sqrt(b*b+8*better*limit*(1-limit)) - b) / 4
	seen := []float64{worse, better, max(1-worse-better, 0)}
	return math.Exp(-rows * stat.KullbackLeibler(seen, []float64{likeliest + limit, likeliest, max(1-2*likeliest-limit, rounding)}))
}
