package ingest

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestEveryColumnOfAWideTableReachesItsCell(t *testing.T) {
	const rows, groups = tileRows + 3, 3
	for _, stored := range []arrow.DataType{f32, f64} {
		for _, width := range []int{7, 8, 2*tileColumns + 11} {
			columns := []column{col("k", i8, counting(rows, groups, "")), col("label", i8, counting(rows, 2, ""))}
			for j := range width {
				columns = append(columns, col(fmt.Sprint("x", j), stored, counting(rows, 100+j, "")))
			}
			_, got := load(t, single(t, table(columns...)), Request{By: names("k")})
			var want []float64
			for group := range groups {
				for position := group; position < rows; position += groups {
					for j := range width {
						want = append(want, float64(position%(100+j)))
					}
				}
			}
			wantCells(t, got.X, want...)
		}
	}
}
