package columnar

import (
	"encoding/json"
	"strings"
)

// keyValues is the key-value metadata of a file or a field.
type keyValues map[string]string

// add keeps the first value of a repeated key.
func (p keyValues) add(key, value string) {
	if _, repeated := p[key]; !repeated {
		p[key] = value
	}
}

// Times that are stored as plain integers.
const (
	pandasPeriod    = "a pandas period"
	pandasTimedelta = "a pandas timedelta"
	sparkInterval   = "a Spark interval"
)

// columnRoles is what the metadata of pandas and Hugging Face says about columns, by name.
type columnRoles struct{ index, classLabels map[string]bool }

func (w columnRoles) isIndex(name string) bool {
	// Other tools copy these columns without the metadata.
	return w.index[name] || strings.HasPrefix(name, "__index_level_") || name == "__null_dask_index__"
}

// readColumnRoles also marks the integer columns that are times. Metadata that cannot be parsed is ignored.
func readColumnRoles(metadata keyValues, columns []*node) columnRoles {
	roles := columnRoles{map[string]bool{}, map[string]bool{}}
	var pandas struct {
		// An entry is a column's name, or an object for a range that has no column.
		Index   []json.RawMessage `json:"index_columns"`
		Columns []struct {
			Name string `json:"field_name"`
			Type string `json:"numpy_type"`
		}
	}
	_ = json.Unmarshal([]byte(metadata["pandas"]), &pandas)
	for _, entry := range pandas.Index {
		var name string
		if json.Unmarshal(entry, &name) == nil {
			roles.index[name] = true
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
	_ = json.Unmarshal([]byte(metadata["huggingface"]), &hub)
	for name, feature := range hub.Info.Features {
		roles.classLabels[name] = feature.Type == "ClassLabel"
	}

	if spark := metadata["org.apache.spark.sql.parquet.row.metadata"]; strings.Contains(spark, `"interval `) {
		markIntervals(&node{children: columns}, []byte(spark))
	}
	return roles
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
