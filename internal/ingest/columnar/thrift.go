package columnar

import "encoding/binary"

// The types of Thrift's compact protocol.
const (
	thriftTrue = 1 + iota
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
)

// thrift reads Thrift's compact protocol without allocating. Arrow does not export page headers, and its
// parsed footer takes a kilobyte for each column chunk.
type thrift struct {
	data  []byte
	at    int
	kind  byte // of the current value
	depth int
	bad   bool // the data is cut short or malformed
}

func (t *thrift) fail() {
	t.bad, t.at = true, len(t.data)
}

func (t *thrift) advance(n uint64) {
	if n > uint64(len(t.data)-t.at) {
		t.fail()
		return
	}
	t.at += int(n)
}

func (t *thrift) byte() byte {
	if t.at == len(t.data) {
		t.fail()
		return 0
	}
	t.at++
	return t.data[t.at-1]
}

func (t *thrift) uvarint() uint64 {
	x, n := binary.Uvarint(t.data[t.at:])
	if n <= 0 {
		t.fail()
		return 0
	}
	t.at += n
	return x
}

func (t *thrift) zigzag() int64 {
	x := t.uvarint()
	return int64(x>>1) ^ -int64(x&1)
}

// integer reads the current value.
func (t *thrift) integer() int64 {
	if t.kind < thriftI16 || t.kind > thriftI64 {
		t.fail()
	}
	return t.zigzag()
}

// binary reads the current value.
func (t *thrift) binary() []byte {
	size := t.uvarint()
	t.advance(size)
	if t.bad || t.kind != thriftBinary {
		t.fail()
		return nil
	}
	return t.data[t.at-int(size) : t.at]
}

// fields calls visit with the ID of each field of the current struct. A value that visit does not read is
// skipped.
func (t *thrift) fields(visit func(id int)) {
	t.depth++
	if t.kind != thriftStruct || t.depth > maxDepth {
		t.fail()
	}
	for id, head := 0, t.byte(); head != 0; head = t.byte() {
		id += int(head >> 4)
		if head < 16 {
			id = int(t.zigzag())
		}
		t.kind = head & 15
		start := t.at
		if visit(id); t.at == start {
			t.skip()
		}
	}
	t.depth--
}

// elements calls visit for each element of the current list.
func (t *thrift) elements(visit func()) {
	t.depth++
	if t.kind != thriftList && t.kind != thriftSet || t.depth > maxDepth {
		t.fail()
	}
	head := t.byte()
	count := uint64(head >> 4)
	if count == 15 {
		count = t.uvarint()
	}
	for i := uint64(0); i < count && !t.bad; i++ {
		t.kind = max(head&15, thriftByte) // a boolean takes a byte here
		visit()
	}
	t.depth--
}

// skip discards the current value. Parquet's metadata has no maps.
func (t *thrift) skip() {
	switch t.kind {
	case thriftTrue, thriftFalse:
	case thriftByte:
		t.advance(1)
	case thriftI16, thriftI32, thriftI64:
		t.uvarint()
	case thriftDouble:
		t.advance(8)
	case thriftBinary:
		t.advance(t.uvarint())
	case thriftList, thriftSet:
		t.elements(t.skip)
	case thriftStruct:
		t.fields(func(int) {})
	default:
		t.fail()
	}
}
