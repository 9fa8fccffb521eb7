package main

import (
	"fmt"
	"reflect"
	"testing"

	"plabatch/internal/diagnose/finding"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestAColumnOfEntriesThatGoesEmptyFailsAGate(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 300, 200, 2)
	int32s, float64s := arrow.ListOf(arrow.PrimitiveTypes.Int32), arrow.ListOf(arrow.PrimitiveTypes.Float64)
	spark := arrow.StructOf(arrow.Field{Name: "type", Type: arrow.PrimitiveTypes.Int8}, arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Int32},
		arrow.Field{Name: "indices", Type: int32s}, arrow.Field{Name: "values", Type: float64s})
	for _, form := range []struct {
		flags string
		kind  arrow.DataType
		cell  func(entries int, key int64) any
	}{
		{"--categorical v", int32s, func(entries int, key int64) any { return []int64{key}[:entries] }},
		{"", arrow.MapOf(arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Float64), func(entries int, key int64) any {
			return []map[string]int64{{"key": key, "value": 2}}[:entries]
		}},
		{"", spark, func(entries int, key int64) any {
			return map[string]any{"type": 0, "size": 1000, "indices": []int64{key}[:entries], "values": []int{2}[:entries]}
		}},
	} {
		writePoints(t, "full", rows, typedColumn(t, "v", form.kind, rows, func(p point) any { return form.cell(1, p.shop) }))
		writePoints(t, "empty", rows, typedColumn(t, "v", form.kind, rows, func(p point) any { return form.cell(map[bool]int{true: 1}[p == rows[0]], p.shop) }))
		runLine(t, 0, "train full --force --features x,v "+form.flags)
		refused(t, exitRejected, finding.DataChanged, "train empty --features x,v "+form.flags, `"v"`, "missing")
	}
}

func TestASummaryIsTheSameOnARerunAndOnAnyWorkers(t *testing.T) {
	t.Chdir(t.TempDir())
	for file := range uint64(3) {
		rows := points(file, 900, 30, 2)
		writePoints(t, fmt.Sprint("part", file), rows, columnOf("w", rows, func(p point) float64 { return 0.1 + p.z*p.z }),
			columnOf("word", rows, func(p point) string { return fmt.Sprint(int(p.y*1e6) % 150) }))
	}
	for _, flags := range []string{"--per-file", "--fallback 85", "--rule classic"} {
		line := "train part0 part1 part2 --features x,y --categorical word --weight w --by shop " + flags
		fresh := summaryOf(t, 0, line+" --force --workers 1")
		for _, again := range []string{"", " --force --workers 4"} {
			got := summaryOf(t, 0, line+again)
			if got.Evaluation[0].AUC == nil { // a rerun has no scores of the files that it skips
				got.Evaluation[0].AUC, got.Evaluation[0].AveragePrecision = fresh.Evaluation[0].AUC, fresh.Evaluation[0].AveragePrecision
			}
			if !reflect.DeepEqual(got.Notes, fresh.Notes) || !reflect.DeepEqual(got.Evaluation, fresh.Evaluation) {
				t.Errorf("%s%s: got %q and %+v, want %q and %+v", flags, again, got.Notes, got.Evaluation, fresh.Notes, fresh.Evaluation)
			}
		}
	}
}
