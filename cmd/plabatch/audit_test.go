package main

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/verify"
)

func TestAuditCatchesEveryAlteredClaim(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := append(points(1, 120, 1, 2), clearPoints(2, 120, 2, 2)...)
	writePoints(t, "data", rows)
	runLine(t, 0, "train data --features x,y,z --by shop --id id --seed 1,2 --holdout 0.2 --missing mean")
	if stdout, _ := runLine(t, 0, "audit models.parquet data"); stdout != "every claim holds for 4 models\n" {
		t.Errorf("got %q", stdout)
	}
	const mixed, apart = 0, 2 // a non-separable model, and a separable one
	for _, c := range []struct {
		model  int
		phrase string
		change func(*model.Model)
	}{
		{mixed, "but the data gives", func(m *model.Model) { m.W[1] *= 1 + 1e-12 }},
		{apart, "min_margin is", func(m *model.Model) { m.Bias += 1e-9 }},
		{apart, "errors is 0", func(m *model.Model) { m.W[0] = -m.W[0] }},
		{mixed, "rows is", func(m *model.Model) { m.Rows++ }},
		{mixed, "positives is", func(m *model.Model) { m.Positives-- }},
		{mixed, "dropped is", func(m *model.Model) { m.Dropped++ }},
		{mixed, "errors is", func(m *model.Model) { m.Errors-- }},
		{mixed, "loss is", func(m *model.Model) { m.Loss = math.NaN() }},
		{mixed, "holdout_rows is", func(m *model.Model) { m.HoldoutRows++ }},
		{mixed, "holdout_errors is", func(m *model.Model) { m.HoldoutErrors++ }},
		{mixed, "mistakes", func(m *model.Model) { m.Updates++ }},
		{mixed, "mistakes", func(m *model.Model) { m.Stop = "converged" }},
		{mixed, "its name", func(m *model.Model) { m.Seed = 9 }},
		{mixed, "best is", func(m *model.Model) { m.Best = !m.Best }},
		{apart, "separating_feature", func(m *model.Model) { m.SeparatingFeature = "z" }},
		{mixed, "it is separable, but has", func(m *model.Model) { m.Verdict, m.Witness = model.Separable, nil }},
		{apart, "it is non-separable, but", func(m *model.Model) { m.Verdict, m.SeparatingFeature = model.NonSeparable, "" }},
		{mixed, "it is single-class, but", func(m *model.Model) { m.Verdict = model.SingleClass }},
		{mixed, "it is failed, but", func(m *model.Model) { m.Fail("no reason") }},
		{mixed, "a witness of 0 rows", func(m *model.Model) { m.Witness = nil }},
		{mixed, "conflict", func(m *model.Model) { m.Witness = m.Witness[1:] }},
		{mixed, "witness is wrong", func(m *model.Model) { m.Witness[0].Row = 999 }},
		{mixed, "witness is wrong", func(m *model.Model) { m.Witness[0].ID = "other" }},
		{mixed, "witness is wrong", func(m *model.Model) { m.Witness[0].File = "other" }},
		{mixed, "witness_places", func(m *model.Model) { m.WitnessIndices[0]++ }},
	} {
		alterModels(t, "models.parquet", "altered", func(f *model.File) { c.change(f.Models()[c.model]) })
		fails(t, exitRejected, finding.FalseClaim, "audit altered data", "1 false", c.phrase)
	}
	alterModels(t, "models.parquet", "altered", func(f *model.File) { f.Classifiers[0].Transform.Fill[0]++ })
	fails(t, exitRejected, finding.FalseClaim, "audit altered data", "imputed")
	alterModels(t, "models.parquet", "altered", func(f *model.File) { f.Classifiers[0].Models = f.Classifiers[0].Models[1:] })
	stdout, _ := runLine(t, exitRejected, "audit altered data --json")
	var result verify.Result
	if check(t, json.Unmarshal([]byte(stdout), &result)); result.False.Count != 1 || result.False.First[0].Model != "shop=0/label=1/seed=1" {
		t.Errorf("got %s", stdout)
	}
}

func TestAuditCatchesAWitnessThatIsNotMinimal(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "data", values("x", 1.0, 1, 5), values("label", true, false, true))
	runLine(t, 0, "train data")
	alterModels(t, "models.parquet", "altered", func(f *model.File) {
		f.Models()[0].Witness = append(f.Models()[0].Witness, model.WitnessRow{File: "data", Row: 2})
	})
	fails(t, exitRejected, finding.FalseClaim, "audit altered data", "minimal")
}

func TestAuditCatchesChangedData(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := clearPoints(1, 60, 3, 2)
	for _, flags := range []string{"", "--per-file"} {
		writePoints(t, "data", rows)
		runLine(t, 0, "train data --features x,y --by shop --missing error "+flags)
		for _, c := range []struct {
			code   finding.Code
			fact   string
			change func(rows []point) []point
		}{
			{finding.FalseClaim, "shop=1/label=1: its fingerprint", func(r []point) []point { r[1], r[4] = r[4], r[1]; return r }},
			{finding.FalseClaim, "shop=2/label=1: ", func(r []point) []point { r[8].x = math.Nextafter(r[8].x, 9); return r }},
			{finding.FalseClaim, "positives is 10", func(r []point) []point { r[0].label = 1; return r }},
			{finding.FalseClaim, "rows is 20", func(r []point) []point { return r[1:] }},
			{finding.FalseClaim, "lacks", func(r []point) []point { return append(r, point{shop: 8}) }},
			{finding.DataChanged, "no rows", func(r []point) []point { return slices.DeleteFunc(r, func(p point) bool { return p.shop == 0 }) }},
			{finding.DataChanged, "classes", func(r []point) []point { r[0].label = 5; return r }},
			{finding.DataChanged, "NaN", func(r []point) []point { r[0].x = math.NaN(); return r }},
		} {
			writePoints(t, "data", c.change(slices.Clone(rows)))
			fails(t, exitRejected, c.code, "audit models.parquet data", c.fact)
		}
	}
}
