package feature

import (
	"cmp"
	"testing"

	"plabatch/internal/dataset"
)

func TestCompareOrdersByValue(t *testing.T) {
	for name, texts := range map[string][]string{
		"int64":                 {"-9007199254740993", "-9007199254740992", "-10", "-9", "0", "9", "10"},
		"decimal(9, 3)":         {"-10", "-1.5", "-1.25", "-1", "-0.001", "0", "0.5", "2", "2.01", "10"},
		"float64":               {"-Inf", "-1e+30", "-2", "0", "1e-07", "2", "10", "+Inf", "NaN"},
		"bool":                  {"false", "true"},
		"utf8":                  {"", "007", "10", "9", "B", "a"},
		"binary":                {"", `\x00`, "A", `\\`, "z", `\xff`},
		"date32":                {"-0100-01-01", "-0001-01-01", "1999-12-31", "2000-01-01", "10000-01-01"},
		"timestamp[ms, tz=UTC]": {"2000-01-01T00:00:00Z", "2000-01-01T00:00:00.5Z", "2000-01-01T00:00:01Z"},
		"duration[ms]":          {"-2s", "1s", "1.5s", "10s"},
	} {
		var values []dataset.Value
		for _, text := range texts {
			values = append(values, dataset.Value{Text: text})
		}
		values = append(values, dataset.Value{Null: true})
		for i, a := range values {
			for j, b := range values {
				if got := (Column{Type: name}).Compare(a, b); got != cmp.Compare(i, j) {
					t.Errorf("%s: %v against %v gave %d", name, a, b, got)
				}
			}
		}
	}
}
