package columnar

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"plabatch/internal/ingest/scalar"
)

const (
	storedSchemaKey = "ARROW:schema"
	// lastLogicalType is the ID of GEOGRAPHY, the newest that Arrow knows. It panics on others.
	lastLogicalType = 18
)

// parquetColumn is how a node is stored in Parquet.
type parquetColumn struct {
	column, columns int // the first leaf column under it, and their number
	// The definition levels at which it is not null, and at which the enclosing list has an element. The
	// latter is 0 outside lists.
	definitionLevel, elementLevel uint32
	repetitionLevel               uint32 // the number of enclosing lists

	physical  parquet.Type
	width     int // in bytes; 0 for byte arrays
	bigEndian bool
}

// subtree is the SchemaElement structs of one top-level column.
type subtree struct {
	name          string
	encoded       []byte
	elements      int
	first, leaves int // its leaf columns
	problem       string
}

// splitSchema cuts a list of SchemaElement into columns, and drops the logical types that Arrow does
// not know. It checks that they form a tree, since Arrow allocates by the counts of children.
func splitSchema(t thrift) (columns []subtree, err error) {
	pending, leaves := []int64{1}, 0 // the children that each open group has yet to read
	t.elements(func() {
		var (
			name     []byte
			children int64
			physical bool
		)
		start, end, unknown := t.at, t.at, false
		t.fields(func(id int) {
			switch id {
			case 1:
				physical = true
				t.skip()
			case 4:
				name = t.binary()
			case 5:
				children = t.integer()
			case 10:
				t.fields(func(id int) { unknown = id > lastLogicalType })
			default:
				t.skip() // now, so that end is after it
			}
			if !unknown {
				end = t.at
			}
		})
		if t.bad || len(pending) == 0 || children < 0 {
			t.fail()
			return
		}
		if len(pending) == 2 {
			columns = append(columns, subtree{name: string(name), first: leaves})
		}
		if len(pending) >= 2 {
			c := &columns[len(columns)-1]
			c.encoded, c.elements = append(append(c.encoded, t.data[start:end]...), 0), c.elements+1
			switch {
			case children == 0 && physical:
				c.leaves, leaves = c.leaves+1, leaves+1
			case children == 0:
				c.problem = "it has a group without columns"
			case len(pending) > maxDepth:
				c.problem = tooDeep
			}
		}
		pending[len(pending)-1]--
		pending = append(pending, children)
		for len(pending) > 0 && pending[len(pending)-1] == 0 {
			pending = pending[:len(pending)-1]
		}
	})
	if t.bad || len(pending) > 0 {
		return nil, damaged("its schema is malformed")
	}
	return columns, nil
}

// footerOf returns the FileMetaData of a file that has the given columns and no rows.
func footerOf(columns []subtree) []byte {
	elements := 1
	for _, c := range columns {
		elements += c.elements
	}
	footer := binary.AppendUvarint([]byte("\x15\x02\x19\xfc"), uint64(elements))                    // version, schema
	footer = append(binary.AppendVarint(append(footer, "\x48\x00\x15"...), int64(len(columns))), 0) // the root: name, num_children
	for _, c := range columns {
		footer = append(footer, c.encoded...)
	}
	return append(footer, "\x16\x00\x19\x0c\x00"...) // num_rows, row_groups
}

// parquetNodes has Arrow interpret the columns' types. Arrow rejects a whole schema for one bad column, so the
// columns are bisected to isolate it.
func parquetNodes(columns []subtree) (nodes []*node) {
	var (
		meta     *metadata.FileMetaData
		manifest *pqarrow.SchemaManifest
		why      string
	)
	if i := slices.IndexFunc(columns, func(c subtree) bool { return c.problem != "" }); i >= 0 {
		why = columns[i].problem
	} else {
		footer, leaves := footerOf(columns), 0
		err := guard(func() (err error) {
			if meta, err = metadata.NewFileMetaData(footer, nil); err == nil {
				manifest, err = pqarrow.NewSchemaManifest(meta.Schema, nil, nil)
			}
			return err
		}, errors.New)
		for _, c := range columns {
			leaves += c.leaves
		}
		if err != nil {
			why = "its type is not supported: " + err.Error()
		} else if len(manifest.Fields) != len(columns) || meta.Schema.NumColumns() != leaves {
			why = "its type is malformed"
		}
	}
	switch {
	case why == "":
		for i := range columns {
			nodes = append(nodes, parquetNode(meta.Schema, &manifest.Fields[i], parquetColumn{column: columns[i].first}, columns[0].first))
		}
	case len(columns) == 1:
		nodes = []*node{{name: columns[0].name, unreadable: why}}
	case len(columns) > 1:
		nodes = append(parquetNodes(columns[:len(columns)/2]), parquetNodes(columns[len(columns)/2:])...)
	}
	return nodes
}

// parquetNode converts a field, given its first leaf column and enclosing lists. Column 0 of parsed is column
// base of the file.
func parquetNode(parsed *schema.Schema, field *pqarrow.SchemaField, at parquetColumn, base int) *node {
	n := &node{name: field.Field.Name, nullable: field.Field.Nullable, kind: field.Field.Type.ID(), parquetColumn: at}
	n.definitionLevel = uint32(field.LevelInfo.DefLevel)
	if field.IsLeaf() {
		n.setLeaf(parsed.Column(field.ColIndex), field.Field.Type)
		n.column, n.columns = base+field.ColIndex, 1
		return n
	}
	if _, ok := field.Field.Type.(*extensions.VariantType); ok {
		n.kind, n.extension = arrow.STRUCT, variantExtension
	}
	if n.kind != arrow.STRUCT { // Arrow gives a list the level of its elements
		at.elementLevel, at.repetitionLevel = n.definitionLevel, at.repetitionLevel+1
		n.definitionLevel--
	}
	for i := range field.Children {
		child := parquetNode(parsed, &field.Children[i], at, base)
		n.addChild(child)
		at.column, n.columns = at.column+child.columns, n.columns+child.columns
	}
	n.checkChildren()
	return n
}

func (n *node) setLeaf(column *schema.Column, t arrow.DataType) {
	n.setScalar(t)
	switch column.LogicalType().(type) {
	case schema.EnumLogicalType, schema.JSONLogicalType:
		n.scalar = scalar.String
	}
	n.definitionLevel = uint32(column.MaxDefinitionLevel())
	n.physical = column.PhysicalType()
	switch n.physical {
	case parquet.Types.ByteArray:
		n.bigEndian = true
	case parquet.Types.FixedLenByteArray:
		n.width, n.bigEndian = column.TypeLength(), true
	case parquet.Types.Int96: // microseconds reach the year 9999, and are what Spark reads
		n.width, n.scalar.Scale = n.physical.ByteSize(), 6
	case parquet.Types.Boolean, parquet.Types.Int32, parquet.Types.Int64, parquet.Types.Float, parquet.Types.Double:
		n.width = n.physical.ByteSize()
	default:
		n.refuse("its type is malformed")
	}
	if n.width > maxValueBytes || uint32(column.MaxRepetitionLevel()) != n.repetitionLevel {
		n.refuse("its type is not supported")
	}
}

// restore applies type details that only the file's stored Arrow schema has. Values are still decoded by their
// Parquet types, so a wrong schema cannot change their width.
//
// Version 1 models read durations as integers if they were dictionary-encoded, or the schema had an
// unsupported type. Those models must still predict, so with asIntegers a duration is only marked.
func (n *node) restore(origin *node, asIntegers bool) {
	if origin.entries != nil {
		origin, asIntegers = origin.entries, true
	}
	switch was, is := origin.scalar, &n.scalar; {
	case n.kind == arrow.INT64 && was.Kind == scalar.Duration && asIntegers:
		n.temporal = "a duration"
	case n.kind == arrow.INT64 && was.Kind == scalar.Duration:
		*is = was
	case is.Kind == scalar.Timestamp && is.Zone != "" && was.Zone != "":
		is.Zone = was.Zone
	case n.physical == parquet.Types.ByteArray && was.Large && (is.Kind == scalar.Text || is.Kind == scalar.Binary):
		*is = was
	case n.kind == arrow.LIST && (origin.kind == arrow.LARGE_LIST || origin.kind == arrow.FIXED_SIZE_LIST):
		n.kind, n.length = origin.kind, origin.length
	}
	if n.extension == "" && (n.parent == nil || n.parent.kind != arrow.MAP) {
		n.setExtension(origin.extension)
	}
	if len(n.children) == len(origin.children) {
		for i, child := range n.children {
			child.restore(origin.children[i], asIntegers)
		}
	}
}

// storedSchema parses the Arrow schema in a Parquet file's metadata.
func storedSchema(stored string) (ipcSchema, error) {
	framed, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(stored, "="))
	if err != nil {
		return ipcSchema{}, err
	}
	if !bytes.HasPrefix(framed, []byte(continuation)) { // as before Arrow 0.15
		framed = append([]byte(continuation), framed...)
	}
	m, err := readSchemaMessage(bytes.NewReader(framed))
	if err != nil {
		return ipcSchema{}, err
	}
	return parseArrowSchema(m.header)
}

func parquetSchema(elements thrift, metadata keyValues) (*Schema, error) {
	subtrees, err := splitSchema(elements)
	if err != nil {
		return nil, err
	}
	columns, keys := parquetNodes(subtrees), slices.Sorted(maps.Keys(metadata))
	// The Parquet types are enough to read the file, so an unusable stored schema is ignored.
	if stored, err := storedSchema(metadata[storedSchemaKey]); err == nil && len(stored.columns) == len(columns) {
		unsupported := slices.ContainsFunc(stored.columns, func(n *node) bool { return n.problem() != "" })
		for i, column := range columns {
			column.restore(stored.columns[i], unsupported)
		}
		maps.Copy(stored.metadata, metadata)
		metadata = stored.metadata
	}
	s := newSchema(columns, metadata)
	s.Keys = keys
	for i, c := range subtrees {
		s.flat = append(s.flat, make([]bool, c.leaves)...)
		for _, leaf := range columns[i].leafColumns() {
			if leaf.unreadable == "" {
				s.flat[leaf.column] = leaf.repetitionLevel == 0
			}
		}
	}
	return s, nil
}
