package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// machine simulates 25 benchmarks on a shared host, which has spells at two thirds of its speed,
// jitter, and stalls.
type machine struct {
	random   *rand.Rand
	crowded  bool
	slowdown float64 // of Kernel/7 in the working tree
	runs     int
}

func (m *machine) measure(s side, pattern string) ([]measurement, error) {
	var measurements []measurement
	for i := range 25 {
		name := fmt.Sprintf("Kernel/%d", i)
		if pattern != "." && pattern != "^BenchmarkKernel$/^"+name[7:]+"$" {
			continue
		}
		m.runs++
		seconds := 0.01 * math.Exp(0.08*m.random.NormFloat64())
		if m.crowded = m.crowded != (m.random.Float64() < 0.05); m.crowded {
			seconds *= 1.5
		}
		if m.random.Float64() < 0.08 {
			seconds *= 1 + 2*m.random.Float64()
		}
		if s == tree && i == 7 {
			seconds *= m.slowdown
		}
		measurements = append(measurements, measurement{name: name, seconds: seconds})
	}
	return measurements, nil
}

func TestVerdictsUnderNoise(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs hundreds of trials")
	}
	const trials = 100
	for _, c := range []struct {
		slowdown    float64
		least, most int // failures
	}{{0.7, 0, 0}, {1, 0, 0}, {1.03, 0, 1}, {1.3, 97, trials}, {2, trials, trials}} {
		failures, runs := 0, 0
		for seed := range uint64(trials) {
			m := machine{random: rand.New(rand.NewPCG(seed, 1)), slowdown: c.slowdown}
			findings, err := gate{".", 8, 40, 0.12, m.measure}.compare()
			if err != nil {
				t.Fatal(err)
			}
			if report(io.Discard, findings) != nil {
				failures++
				if findings[7].verdict != slower {
					t.Errorf("slowdown %g, seed %d: blamed another benchmark", c.slowdown, seed)
				}
			}
			runs += m.runs
		}
		if failures < c.least || failures > c.most {
			t.Errorf("slowdown %g: %d failures in %d, want %d to %d", c.slowdown, failures, trials, c.least, c.most)
		}
		if runs/trials > 800 {
			t.Errorf("slowdown %g: %d runs for each verdict", c.slowdown, runs/trials)
		}
	}
}

func TestVerdictsWithoutNoise(t *testing.T) {
	timed := func(name string, seconds float64) []measurement { return []measurement{{name: name, seconds: seconds}} }
	counted := func(updates float64) []measurement { return []measurement{{"A", 1, updates, true}} }
	for name, c := range map[string]struct {
		sides [2][]measurement
		want  []verdict
		fails bool
	}{
		"within the threshold": {[2][]measurement{timed("A", 1), timed("A", 1.11)}, []verdict{passed}, false},
		"past the threshold":   {[2][]measurement{timed("A", 1), timed("A", 1.13)}, []verdict{slower}, true},
		"the same updates":     {[2][]measurement{counted(5), counted(5)}, []verdict{passed}, false},
		"fewer updates":        {[2][]measurement{counted(1e9), counted(1e9 - 1)}, []verdict{changed}, true},
		"updates dropped":      {[2][]measurement{counted(0), timed("A", 1)}, []verdict{changed}, true},
		"updates added":        {[2][]measurement{timed("A", 1), counted(5)}, []verdict{passed}, false},
		"a new benchmark":      {[2][]measurement{timed("A", 1), append(timed("A", 1), timed("B", 1)...)}, []verdict{passed, added}, false},
		"nothing in common":    {[2][]measurement{timed("A", 1), timed("B", 1)}, []verdict{removed, added}, true},
		"nothing at all":       {fails: true},
	} {
		findings, err := gate{".", 2, minRetrials, 0.12, func(s side, _ string) ([]measurement, error) { return c.sides[s], nil }}.compare()
		if err != nil {
			t.Fatal(err)
		}
		var got []verdict
		for _, f := range findings {
			got = append(got, f.verdict)
		}
		if err := report(io.Discard, findings); !slices.Equal(got, c.want) || errors.Is(err, errFailed) != c.fails {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

// The benchmarks in this repository report made-up times, so nothing depends on the clock.
func TestAgainstRevision(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	t.Chdir(t.TempDir())
	write := func(nanoseconds, updates int) {
		source := fmt.Sprintf(`package bench
import "testing"
func BenchmarkTrain(b *testing.B) {
	b.Run("x[1]+y", func(b *testing.B) { b.ReportMetric(%d, "ns/op"); b.ReportMetric(%d, "updates") })
}`, nanoseconds, updates)
		if err := errors.Join(os.MkdirAll("bench", 0o777), os.WriteFile("go.mod", []byte("module m\n"), 0o666),
			os.WriteFile(filepath.Join("bench", "bench_test.go"), []byte(source), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	write(1000, 1234567)
	for _, args := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -m first"} {
		if _, err := output(exec.Command("git", strings.Fields(args)...), "."); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		nanoseconds, updates int
		says                 string
	}{{1000, 1234567, "ok"}, {1300, 1234567, "FAIL: slower"}, {1000, 1234568, "FAIL: updates were 1234567, now 1234568"}} {
		write(c.nanoseconds, c.updates)
		var stdout, stderr bytes.Buffer
		err := run(t.Context(), strings.Fields("--rounds 2 --retrials 8 --benchtime 1x HEAD"), &stdout, &stderr)
		if errors.Is(err, errFailed) == (c.says == "ok") || !strings.Contains(stderr.String(), c.says) {
			t.Errorf("got %v and\n%s\nwant %q", err, &stderr, c.says)
		}
		for _, want := range []string{"revision: HEAD\n", "revision: working-tree\n", "BenchmarkTrain/x[1]+y 1 1000 ns/op"} {
			if !strings.Contains(stdout.String(), want) {
				t.Errorf("no %q in\n%s", want, &stdout)
			}
		}
	}
	if err := run(t.Context(), []string{"no-such-revision"}, io.Discard, io.Discard); err == nil || errors.Is(err, errFailed) {
		t.Errorf("an unknown revision gave %v", err)
	}
}
