package columnar

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"plabatch/internal/ingest/scalar"
)

// Shape is the structure of a field.
type Shape uint8

// The shapes.
const (
	Nested Shape = iota // none of the others
	Scalar
	List   // of scalars
	Spark  // a Spark ML vector, dense or sparse
	Map    // from scalars to numbers
	Struct // its members follow it among the fields
)

// Schema describes a file's columns.
type Schema struct {
	Fields []Field
	Keys   []string // of the file's metadata

	flat []bool     // Parquet: whether each leaf column has one slot a row
	end  batchIndex // Arrow: the lengths of a batch's lists
}

// Field is a top-level column, or a member of a struct.
type Field struct {
	Name string
	// Arrow is the type that Arrays gives. It has no dictionaries or views.
	Arrow arrow.DataType
	Shape Shape
	Type  scalar.Type // of the scalar, a list's elements or a map's values
	Key   scalar.Type // of a map's keys

	Member     bool   // of a struct, and named parent.child
	Index      bool   // part of a pandas index
	ClassLabel bool   // a Hugging Face label, in which -1 means none
	Constant   bool   // not stored, and null unless File.Constants has its value
	Temporal   string // the kind of time that its integers represent, if any
	Unreadable string // why it cannot be read, if so
	Inferred   bool   // its type was inferred from text
	Doubt      string // why a column of text may have been meant as numbers or dates
	// MeantNumeric is set if the column is almost certainly numeric, so that ignoring it would give wrong
	// models.
	MeantNumeric bool
	// Number is set for numbers that are kept as text. It returns a cell's value in Go's format, or "" for a
	// null.
	Number func(cell string) string
	// IsMissing is set for lists that are written as text. It reports whether a cell stands for a null.
	IsMissing func(cell string) bool

	node   *node
	leaves []*node // the scalars that a cursor can read
}

// node is a field or any type nested in it, as the file stores it.
type node struct {
	name     string
	nullable bool
	kind     arrow.Type  // without any extension
	scalar   scalar.Type // of kind Other, unless the node or its dictionary holds scalars
	length   int         // of a list of fixed size
	parent   *node
	position int // among its parent's children, or the columns
	children []*node

	extension            string
	temporal, unreadable string

	parquetColumn
	arrowColumn
}

func (n *node) addChild(child *node) {
	child.parent, child.position = n, len(n.children)
	n.children = append(n.children, child)
}

func (n *node) isList() bool {
	return n.kind == arrow.LIST || n.kind == arrow.LARGE_LIST || n.kind == arrow.FIXED_SIZE_LIST || n.isListView()
}

func (n *node) isListView() bool { return n.kind == arrow.LIST_VIEW || n.kind == arrow.LARGE_LIST_VIEW }

// setScalar gives n a type without children.
func (n *node) setScalar(t arrow.DataType) {
	n.kind, n.scalar = t.ID(), scalar.Of(t)
	if n.scalar.Kind == scalar.Other {
		n.unreadable = "the type " + t.String() + " is not supported"
	}
}

const variantExtension = "arrow.parquet.variant"

// setExtension applies the Arrow extension types that change what a value means.
func (n *node) setExtension(name string) {
	n.extension = name
	switch {
	case name == "arrow.bool8" && n.kind == arrow.INT8:
		n.scalar = scalar.Of(arrow.FixedWidthTypes.Boolean)
	case name == "arrow.uuid" && n.scalar == scalar.Type{Kind: scalar.Binary, Bits: 128}:
		n.scalar = scalar.Type{Kind: scalar.UUID}
	case name == "pandas.period":
		n.temporal = pandasPeriod
	}
}

// unwrapped returns the only member of a struct if it has one of the names, and otherwise n.
func (n *node) unwrapped(names ...string) *node {
	if n.kind == arrow.STRUCT && len(n.children) == 1 && slices.Contains(names, n.children[0].name) {
		return n.children[0]
	}
	return n
}

// element returns the scalar element of a list, or nil. It skips the wrapper structs that BigQuery and Hive
// make of a Parquet list's levels.
func (n *node) element() *node {
	if list := n.unwrapped("list", "bag"); list.isList() {
		if element := list.children[0].unwrapped("element", "item", "array_element"); element.scalar.Kind != scalar.Other {
			return element
		}
	}
	return nil
}

// mapLeaves returns the keys and values of a map from scalars to numbers, or nil.
func (n *node) mapLeaves() []*node {
	if n.kind != arrow.MAP {
		return nil
	}
	if pair := n.children[0].children; pair[0].scalar.Kind != scalar.Other && pair[1].scalar.Numeric() {
		return pair
	}
	return nil
}

// problem returns the reason that some part of n cannot be read, or "".
func (n *node) problem() string {
	if n.entries != nil && n.unreadable == "" {
		return n.entries.problem()
	}
	why := n.unreadable
	for i := 0; i < len(n.children) && why == ""; i++ {
		why = n.children[i].problem()
	}
	return why
}

// plainType returns the type of a readable node, in a form that Parquet can store.
func (n *node) plainType() arrow.DataType {
	if n.scalar.Kind != scalar.Other {
		return n.scalar.Arrow()
	}
	if n.entries != nil {
		return n.entries.plainType()
	}
	fields := make([]arrow.Field, len(n.children))
	for i, child := range n.children {
		fields[i] = arrow.Field{Name: child.name, Type: child.plainType(), Nullable: child.nullable}
	}
	switch n.kind {
	case arrow.STRUCT:
		if n.extension == variantExtension {
			if variant, err := extensions.NewVariantType(arrow.StructOf(fields...)); err == nil {
				return variant
			}
		}
		return arrow.StructOf(fields...)
	case arrow.MAP:
		pair := fields[0].Type.(*arrow.StructType)
		return arrow.MapOf(pair.Field(0).Type, pair.Field(1).Type)
	case arrow.FIXED_SIZE_LIST:
		return arrow.FixedSizeListOfField(int32(n.length), fields[0])
	case arrow.LARGE_LIST, arrow.LARGE_LIST_VIEW:
		return arrow.LargeListOfField(fields[0])
	}
	return arrow.ListOfField(fields[0])
}

// checkChildren marks a nested type that does not have the children that its kind needs.
func (n *node) checkChildren() {
	switch one := len(n.children) == 1; {
	case n.unreadable != "":
		return
	case n.kind == arrow.MAP && (!one || n.children[0].kind != arrow.STRUCT || len(n.children[0].children) != 2),
		n.isList() && !one, n.kind == arrow.FIXED_SIZE_LIST && n.length <= 0:
		n.refuse("its type is malformed")
	case n.kind == arrow.MAP:
		n.children[0].extension = ""
	}
}

// refuse marks n as unreadable, and drops its children.
func (n *node) refuse(why string) {
	n.kind = arrow.NULL
	n.scalar = scalar.Type{}
	n.children = nil
	n.entries = nil
	n.unreadable = why
}

func newField(name string, n *node) Field {
	f := Field{Name: name, Arrow: arrow.Null, Member: n.parent != nil, Unreadable: n.problem(), node: n}
	if f.Unreadable == "" {
		f.Arrow = n.plainType()
	}
	switch element, spark, pair := n.element(), n.sparkLeaves(), n.mapLeaves(); {
	case n.scalar.Kind != scalar.Other:
		f.Shape, f.leaves = Scalar, []*node{n}
	case element != nil:
		f.Shape, f.leaves = List, []*node{element}
	case spark != nil:
		f.Shape, f.Type, f.leaves = Spark, scalar.Of(arrow.PrimitiveTypes.Float64), spark
		return f
	case pair != nil:
		f.Shape, f.Key, f.leaves = Map, pair[0].scalar, pair
	case n.kind == arrow.STRUCT && n.extension == "" && len(n.children) > 0 && len(name) <= maxParentName:
		f.Shape = Struct
	}
	if len(f.leaves) > 0 {
		values := f.leaves[len(f.leaves)-1]
		f.Type, f.Temporal = values.scalar, values.temporal
	}
	return f
}

// maxParentName bounds the memory that the names of a struct's members take.
const maxParentName = 1024

// newSchema lists the columns of a file and the members of its structs.
func newSchema(columns []*node, metadata keyValues) *Schema {
	s := &Schema{Keys: slices.Sorted(maps.Keys(metadata))}
	roles := readColumnRoles(metadata, columns)
	taken := make(map[string]bool, len(columns))
	for _, column := range columns {
		taken[column.name] = true
	}
	var add func(name string, n *node)
	add = func(name string, n *node) {
		f := newField(name, n)
		f.Index, f.ClassLabel = roles.isIndex(name), roles.classLabels[name]
		if !f.Member || !taken[name] {
			s.Fields = append(s.Fields, f)
		}
		if f.Shape == Struct {
			for _, child := range n.children {
				add(name+"."+child.name, child)
			}
		}
	}
	for i, column := range columns {
		column.position = i
		add(column.name, column)
	}
	return s
}
