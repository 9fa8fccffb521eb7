package columnar

import "encoding/binary"

// flatbuffer is the header of an IPC message or the footer of an IPC file. The FlatBuffers library
// panics on an offset that is out of bounds; here that sets bad, and reads as zero.
type flatbuffer struct {
	data []byte
	bad  bool
}

// fbTable is a FlatBuffers table. Fields are numbered as in Arrow's Message.fbs, Schema.fbs and File.fbs.
type fbTable struct {
	*flatbuffer
	at int // 0 if the table is absent
}

func rootTable(data []byte) fbTable {
	f := &flatbuffer{data: data}
	return fbTable{f, f.follow(0)}
}

func (f *flatbuffer) bytes(at, size int) []byte {
	if at < 0 || size > len(f.data)-at {
		f.bad = true
		return nil
	}
	return f.data[at : at+size]
}

func (f *flatbuffer) unsigned(at, size int) uint64 {
	var word [8]byte
	copy(word[:], f.bytes(at, size))
	return binary.LittleEndian.Uint64(word[:])
}

// follow returns the position that the offset stored at a position points to.
func (f *flatbuffer) follow(at int) int { return at + int(f.unsigned(at, 4)) }

// find returns the position of a field, or 0 if it is absent.
func (t fbTable) find(field int) int {
	if t.at == 0 {
		return 0
	}
	vtable, entry := t.at-int(int32(t.unsigned(t.at, 4))), 4+2*field
	if entry >= int(t.unsigned(vtable, 2)) || t.unsigned(vtable+entry, 2) == 0 {
		return 0
	}
	return t.at + int(t.unsigned(vtable+entry, 2))
}

// integer reads a signed field of the given size in bytes.
func (t fbTable) integer(field, size, defaultValue int) int {
	at := t.find(field)
	if at == 0 {
		return defaultValue
	}
	return int(t.unsigned(at, size)<<(64-8*size)) >> (64 - 8*size)
}

func (t fbTable) boolean(field int) bool { return t.integer(field, 1, 0) != 0 }

func (t fbTable) child(field int) fbTable {
	if at := t.find(field); at != 0 {
		return fbTable{t.flatbuffer, t.follow(at)}
	}
	return fbTable{t.flatbuffer, 0}
}

// vector returns the bytes of a vector whose elements have the given size.
func (t fbTable) vector(field, size int) []byte {
	at := t.child(field).at
	if at == 0 {
		return nil
	}
	return t.bytes(at+4, size*int(t.unsigned(at, 4)))
}

// children calls visit for each table of a vector.
func (t fbTable) children(field int, visit func(fbTable)) {
	first, count := t.child(field).at+4, len(t.vector(field, 4))/4
	for i := 0; i < count && !t.bad; i++ {
		visit(fbTable{t.flatbuffer, t.follow(first + 4*i)})
	}
}
