package main

import (
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

// covers reports whether decoded JSON has everything that want names.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			found, has := object[key]
			ok = ok && has && covers(found, value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, covers)
	}
	return got == want
}

func TestDataAsUsersHaveIt(t *testing.T) {
	t.Chdir("testdata/cases")
	var cases []struct {
		Why, Args string
		Exit      int
		Code      finding.Code
		Says      []string
		Models    []any
	}
	check(t, json.Unmarshal([]byte(readFile(t, "cases.json")), &cases))
	for _, c := range cases {
		t.Run(c.Why, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "models.parquet")
			fails(t, c.Exit, c.Code, "train "+c.Args+" --out "+out, c.Says...)
			if exists(out) != (c.Exit == 0) {
				t.Fatal("--out must exist after exit 0, and only then")
			}
			if len(c.Models) == 0 {
				return
			}
			if c.Exit != 0 {
				out += ".rejected"
			}
			shown, _ := runArgs(t, 0, "show", out, "--json")
			var got any
			if check(t, json.Unmarshal([]byte(shown), &got)); !covers(got, c.Models) {
				t.Errorf("%s: got %s, want %v", c.Args, shown, c.Models)
			}
			runArgs(t, 0, "audit", out, strings.Fields(c.Args)[0])
		})
	}
}

func TestFailedModelsHoldNoPath(t *testing.T) {
	for _, folder := range []string{"here", "there"} {
		t.Chdir(t.TempDir())
		rows := points(1, 30, 1, 2)
		writePoints(t, folder+"/good", rows)
		writeFile(t, folder+"/cut", readFile(t, folder+"/good")[:700])
		writeFile(t, folder+"/table.jsonl", `{"x": 1}`)
		writeTable(t, folder+"/narrow", values("x", 1.0))
		rows[3].y = math.NaN()
		writePoints(t, folder+"/gap", rows)
		rows[3].y = 1e200
		writePoints(t, folder+"/vast", rows)

		fails(t, exitSomeFailed, finding.FailedModel, "train "+folder+" --per-file --basis poly2 --missing error", "5 models", `"gap": row 3: column "y"`, "duckdb")
		for _, m := range readModels(t, "models.parquet.rejected").Models {
			failed := m.Verdict == model.Failed && strings.HasPrefix(m.Message, `"`+m.File.Text+`": `)
			if failed == (m.File.Text == "good") || strings.Contains(m.Message, folder+"/") {
				t.Errorf("%s is %s: %s", m.Name, m.Verdict, m.Message)
			}
		}
	}
}

func TestLimitsAreRefusedBeforeTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 6000, 6000, 2)
	writePoints(t, "data", rows, columnOf("many", rows, func(p point) int64 { return p.shop % 1500 }))
	fails(t, exitError, finding.PastLimit, "train data --label many --multiclass ovo", "1000000 models")
	fails(t, exitError, finding.PastLimit, "train data --label many --by shop --seed 1,2,3", "20000000 models", "--by")
	fails(t, exitError, finding.PastLimit, "train data --categorical many --basis poly2", "65536 terms")
	if got := filesHere(t); got != "data" {
		t.Errorf("left %s", got)
	}
}
