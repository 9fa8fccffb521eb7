package columnar

import (
	"encoding/json"
	"slices"
	"strings"
)

// pairs is the metadata of a file or a field.
type pairs struct{ keys, values []string }

func (p *pairs) add(key, value string) {
	p.keys, p.values = append(p.keys, key), append(p.values, value)
}

func (p *pairs) get(key string) string {
	if i := slices.Index(p.keys, key); i >= 0 {
		return p.values[i]
	}
	return ""
}

// Times that are stored as plain integers.
const (
	pandasPeriod    = "a pandas period"
	pandasTimedelta = "a pandas timedelta"
	sparkInterval   = "a Spark interval"
)

// writerNotes is what pandas and Hugging Face say of columns, by name.
type writerNotes struct{ index, classLabels map[string]bool }

func (w writerNotes) isIndex(name string) bool {
	// Other tools pass these columns on without the metadata.
	return w.index[name] || strings.HasPrefix(name, "__index_level_") || name == "__null_dask_index__"
}

// readWriterNotes also marks the columns that are times. Metadata that cannot be parsed says nothing.
func readWriterNotes(metadata pairs, columns []*node) writerNotes {
	notes := writerNotes{map[string]bool{}, map[string]bool{}}
	var pandas struct {
		// An entry is a column's name, or an object for a range that has no column.
		Index   []json.RawMessage `json:"index_columns"`
		Columns []struct {
			Name string `json:"field_name"`
			Type string `json:"numpy_type"`
		}
	}
	_ = json.Unmarshal([]byte(metadata.get("pandas")), &pandas)
	for _, entry := range pandas.Index {
		var name string
		if json.Unmarshal(entry, &name) == nil {
			notes.index[name] = true
		}
	}
	byName := childrenByName(columns)
	for _, described := range pandas.Columns {
		switch n := byName[described.Name]; {
		case n == nil || !n.scalar.Numeric():
		case strings.HasPrefix(described.Type, "period["):
			n.temporal = pandasPeriod
		case strings.HasPrefix(described.Type, "timedelta64"):
			n.temporal = pandasTimedelta
		}
	}

	var hub struct {
		Info struct {
			Features map[string]struct {
				Type string `json:"_type"`
			}
		}
	}
	_ = json.Unmarshal([]byte(metadata.get("huggingface")), &hub)
	for name, feature := range hub.Info.Features {
		notes.classLabels[name] = feature.Type == "ClassLabel"
	}

	if spark := metadata.get("org.apache.spark.sql.parquet.row.metadata"); strings.Contains(spark, `"interval `) {
		markIntervals(&node{children: columns}, []byte(spark))
	}
	return notes
}

func childrenByName(children []*node) map[string]*node {
	byName := make(map[string]*node, len(children))
	for _, child := range children {
		byName[child.name] = child
	}
	return byName
}

// markIntervals follows a type in Spark's JSON, which is a name or an object.
func markIntervals(n *node, sparkType json.RawMessage) {
	var name string
	if json.Unmarshal(sparkType, &name) == nil && strings.HasPrefix(name, "interval ") {
		n.temporal = sparkInterval
	}
	var nested struct {
		ElementType, ValueType json.RawMessage
		Fields                 []struct {
			Name string
			Type json.RawMessage
		}
	}
	_ = json.Unmarshal(sparkType, &nested)
	if pair := n.mapLeaves(); pair != nil {
		markIntervals(pair[1], nested.ValueType)
	} else if n.isList() {
		markIntervals(n.children[0], nested.ElementType)
	}
	byName := childrenByName(n.children)
	for _, field := range nested.Fields {
		if child := byName[field.Name]; child != nil {
			markIntervals(child, field.Type)
		}
	}
}
