// Package plantest makes small inputs and plans for the tests of the pipeline's stages.
package plantest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/kernel"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
	"plabatch/internal/train/plan"
)

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Resources returns resources with some workers, which last as long as the test.
func Resources(t testing.TB, workers int) sched.Resources {
	name, err := kernel.Choose(kernel.Auto)
	Check(t, err)
	memory := arena.NewMemory(256 << 20)
	t.Cleanup(func() { memory.Close() })
	return sched.Resources{Pool: work.NewPool(workers), Memory: memory, Kernel: name, Progress: new(sched.Progress)}
}

// Points returns a CSV table with the columns shop, x, y and label. The shops take turns, the classes are
// bands across a slanted line, and one label in ten is drawn at random.
func Points(seed uint64, rows, shops, classes int) string {
	random, table := rand.New(rand.NewPCG(seed, 1)), new(strings.Builder)
	table.WriteString("shop,x,y,label\n")
	for row := range rows {
		x, y := random.Float64(), random.Float64()
		label := int((x + y) / 2 * float64(classes))
		if random.IntN(10) == 0 {
			label = random.IntN(classes)
		}
		fmt.Fprintf(table, "%d,%.6f,%.6f,%d\n", row%shops, x, y, label)
	}
	return table.String()
}

// Save writes each CSV table to a file of its own, and returns their folder.
func Save(t testing.TB, tables ...string) string {
	folder := t.TempDir()
	for i, table := range tables {
		Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".csv")), []byte(table), 0o600))
	}
	return folder
}

// Run is a plan with its input.
type Run struct {
	*plan.Plan
	sched.Resources
	Input *ingest.Input
}

// New plans a run on CSV tables, with the default settings as change leaves them. Change may be nil.
func New(t testing.TB, request ingest.Request, change func(*model.Footer), tables ...string) *Run {
	t.Helper()
	footer := &model.Footer{Version: model.FormatVersion, Settings: model.DefaultSettings(perceptron.Averaged)}
	if change != nil {
		change(footer)
	}
	files, err := store.List(t.Context(), []string{Save(t, tables...)})
	Check(t, err)
	r := &Run{Resources: Resources(t, 3)}
	request.PerFile = footer.Settings.PerFile
	request.Keep = plan.GroupFilter(footer.Shard, request.PerFile, len(request.By) > 0)
	r.Input, err = ingest.InferSchema(t.Context(), r.Pool, dataset.Heap{}, files, request)
	Check(t, err)
	footer.Columns = r.Input.Columns
	r.Plan, err = plan.New(footer)
	Check(t, err)
	return r
}

// Process takes the run through a stage, and returns its targets in order. Their rows are gone by then.
func (r *Run) Process(t testing.TB, stage func(context.Context, sched.Chunk) error) (all []*plan.Target) {
	t.Helper()
	Check(t, sched.Run(t.Context(), r.Resources, r.Plan, r.Input, sched.Stages[*plan.Target]{
		Process: func(ctx context.Context, chunk sched.Chunk) (targets []*plan.Target, err error) {
			for _, target := range chunk.Targets {
				targets = append(targets, target)
			}
			return targets, stage(ctx, chunk)
		},
		Write: func(batch []*plan.Target) error {
			all = append(all, batch...)
			return nil
		},
	}))
	return all
}

// EachSet is Process for a stage that looks at each prepared set. Calls may run at once.
func (r *Run) EachSet(t testing.TB, visit func(*plan.TrainingSet)) []*plan.Target {
	t.Helper()
	return r.Process(t, func(_ context.Context, chunk sched.Chunk) error {
		for _, s := range chunk.Sets {
			visit(s)
		}
		return nil
	})
}
