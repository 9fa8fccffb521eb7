package main

import (
	"fmt"
	"math"
	"testing"

	"plabatch/internal/diagnose/finding"
)

func TestDisjointRunsAgreeOnTheirFeatures(t *testing.T) {
	t.Chdir(t.TempDir())
	for shop := range int64(2) {
		rows := points(uint64(shop), 60, 1, 3)
		for i := range rows {
			rows[i].shop = shop
		}
		if shop == 1 {
			rows[0].z = math.NaN()
		}
		town := columnOf("town", rows, func(p point) string { return fmt.Sprint("town ", shop, p.z > 0) })
		writePoints(t, fmt.Sprint(shop, ".arrows"), rows, town)
	}
	trainBoth := func(flags string, phrases ...string) {
		for shop := range 2 {
			says(t, 0, fmt.Sprintf("train %d.arrows --by shop --id id --missing flag --force --out %[1]d.parquet %s", shop, flags), phrases...)
		}
	}
	const merge = "merge --disjoint 0.parquet 1.parquet --out models.parquet"
	trainBoth("")
	fails(t, exitError, finding.Mismatch, merge, "train --disjoint")
	trainBoth("--disjoint", "town", "may differ")
	runLine(t, 0, merge)
	runLine(t, 0, "audit models.parquet 0.arrows 1.arrows")
	fails(t, exitUsage, finding.InvalidOptions, "train 0.arrows --by shop --disjoint --fallback 9", "--fallback")
}
