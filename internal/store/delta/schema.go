package delta

import "encoding/json"

// Schema lists a table's columns.
type Schema struct{ Fields []Field }

// Field is a column, or a member of a struct.
type Field struct {
	Name      string
	Type      Type
	Partition bool `json:"-"` // its values are in the log
}

// Type has the name of a primitive type, the members of a struct, or for any other type neither.
type Type struct {
	Name string
	Schema
}

// UnmarshalJSON reads a primitive type's string or a nested type's object.
func (t *Type) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.Name)
	}
	return json.Unmarshal(text, &t.Schema)
}
