package columnar

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
)

func TestJoinLiteralsAgreesWithSnappy(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 3000 {
		var elements []byte
		size := 0
		for range 1 + random.IntN(4) {
			last := random.IntN(120)
			if count := 1 + random.IntN(4); last < 60 {
				elements = append(elements, byte(last<<2))
			} else {
				elements = append(append(elements, byte((59+count)<<2), byte(last)), make([]byte, count-1)...)
			}
			for range last + 1 {
				elements, size = append(elements, byte(random.Uint32())), size+1
			}
		}
		block := append(binary.AppendUvarint(nil, uint64(size)), elements...)
		switch trial % 3 {
		case 1:
			block[random.IntN(min(6, len(block)))] = byte(random.Uint32())
		case 2:
			block = block[:random.IntN(len(block))]
		}
		original := slices.Clone(block)
		if got := joinLiterals(block, size); got != nil {
			if want, err := snappy.Decode(nil, original); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("trial %d: got %x, want %x, %v", trial, got, want, err)
			}
		} else if trial%3 == 0 || !bytes.Equal(block, original) {
			t.Fatalf("trial %d: a sound block was refused, or a refused one changed", trial)
		}
	}
}
