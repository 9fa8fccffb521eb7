package dataset

import "unsafe"

// Keys is a list of keys. It holds no pointer for each, so a million cost the garbage collector nothing.
type Keys struct {
	Count   int
	Columns []KeyColumn // one for each --by column
}

// KeyColumn is one part of every key.
type KeyColumn struct {
	Values Texts    // the distinct ones
	Null   uint32   // the value that stands for null, if there are that many
	Codes  []uint32 // each key's value; nil if key i has value i
}

// At returns the column's part of key i.
func (c *KeyColumn) At(i int) Value {
	code := uint32(i)
	if c.Codes != nil {
		code = c.Codes[i]
	}
	text := c.Values.At(int64(code))
	return Value{Text: unsafe.String(unsafe.SliceData(text), len(text)), Null: code == c.Null}
}

// Append appends the parts of key i.
func (k *Keys) Append(key []Value, i int) []Value {
	for c := range k.Columns {
		key = append(key, k.Columns[c].At(i))
	}
	return key
}

// Group is the rows From..To of a table, which share a key.
type Group struct {
	Key      []Value // a value for each --by column
	From, To int
}

// Groups cuts a table's rows into groups, sorted by key and none empty. Without --by there is one,
// whose key has no parts.
type Groups struct {
	Keys  Keys
	Order []uint32 // each group's key
	Ends  []uint32 // the row after each group
}

// Len returns how many groups there are.
func (g *Groups) Len() int { return len(g.Ends) }

// Rows returns the rows of group i.
func (g *Groups) Rows(i int) (from, to int) {
	if i > 0 {
		from = int(g.Ends[i-1])
	}
	return from, int(g.Ends[i])
}

// At returns group i.
func (g *Groups) At(i int) Group {
	from, to := g.Rows(i)
	return Group{g.Keys.Append(nil, int(g.Order[i])), from, to}
}
