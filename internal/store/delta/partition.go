package delta

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Partition is a file's value of a partition column. As in the log, empty text is null.
type Partition struct{ Column, Value string }

// column is a field of the table's schema. Its type is a JSON string unless it is nested.
type column struct {
	Name string
	Type json.RawMessage
}

func (m *metadata) partitionColumns() ([]column, error) {
	var schema struct{ Fields []column }
	if err := json.Unmarshal([]byte(m.SchemaString), &schema); err != nil {
		return nil, fmt.Errorf("its schema is damaged: %w", err)
	}
	columns := make([]column, len(m.PartitionColumns))
	for i, name := range m.PartitionColumns {
		columns[i].Name = name
		if at := slices.IndexFunc(schema.Fields, func(c column) bool { return strings.EqualFold(c.Name, name) }); at >= 0 {
			columns[i].Type = schema.Fields[at].Type
		}
	}
	return columns, nil
}

func partitionsOf(columns []column, values textMap) []Partition {
	partitions := make([]Partition, len(columns))
	for i, c := range columns {
		partitions[i] = Partition{c.Name, c.spell(values[c.Name])}
	}
	return partitions
}

// spell gives a value one spelling, since the writers of one table may differ: 1.0 and 1, or
// timestamps with and without a fraction.
func (c column) spell(text string) string {
	switch kind := strings.Trim(string(c.Type), `"`); kind {
	case "float", "double":
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			if value == math.Trunc(value) && math.Abs(value) < 1e21 {
				return strconv.FormatFloat(value, 'f', -1, 64)
			}
			return strconv.FormatFloat(value, 'g', -1, 64)
		}
	case "timestamp", "timestamp_ntz":
		for _, layout := range []string{time.DateTime, time.RFC3339} {
			if at, err := time.Parse(layout, text); err == nil && kind == "timestamp" {
				return at.UTC().Format(time.RFC3339Nano)
			} else if err == nil {
				return at.Format("2006-01-02T15:04:05.999999999")
			}
		}
	}
	return text
}
