package columnar

import "encoding/binary"

// joinLiterals decodes a Snappy block of the given inflated size where it lies, if it has only literals. Pages
// of measured numbers seldom have anything else, and so most of their bytes need not move. For any other block
// it changes nothing and returns nil.
func joinLiterals(block []byte, size int) []byte {
	claimed, header := binary.Uvarint(block)
	if header <= 0 || claimed != uint64(size) || size == 0 {
		return nil
	}
	for rest, left := block[header:], size; len(rest) > 0 || left > 0; {
		var literal []byte
		if literal, rest = cutLiteral(rest); literal == nil || len(literal) > left {
			return nil
		}
		left -= len(literal)
	}
	joined, rest := cutLiteral(block[header:])
	for len(rest) > 0 {
		var literal []byte
		literal, rest = cutLiteral(rest)
		joined = append(joined, literal...)
	}
	return joined
}

// cutLiteral returns nil unless the elements of a Snappy block start with a whole literal.
func cutLiteral(elements []byte) (literal, rest []byte) {
	const longestInTag = 59 // past it, the tag counts the bytes that hold the length
	if len(elements) == 0 || elements[0]&3 != 0 {
		return nil, nil
	}
	last, rest := int(elements[0]>>2), elements[1:]
	if count := last - longestInTag; count > len(rest) {
		return nil, nil
	} else if count > 0 {
		var bytes [4]byte
		copy(bytes[:], rest[:count])
		last, rest = int(binary.LittleEndian.Uint32(bytes[:])), rest[count:]
	}
	if last >= len(rest) {
		return nil, nil
	}
	return rest[:last+1], rest[last+1:]
}
