package ingest

import (
	"bytes"
	"hash/maphash"

	"plabatch/internal/dataset"
)

// textSet numbers texts in the order of adding. It is far smaller than a map and has no pointers to
// scan, which tells when --by makes a million groups.
type textSet struct {
	dataset.Texts
	slots []uint32 // by hash, with linear probing: a text's number plus one, or zero
}

var textSeed = maphash.MakeSeed()

func newTextSet() textSet { return textSet{slots: make([]uint32, 16)} }

func (s *textSet) len() int { return len(s.Ends) }

// slot returns where text is, or else where it would go.
func (s *textSet) slot(text []byte) *uint32 {
	for at := maphash.Bytes(textSeed, text); ; at++ {
		slot := &s.slots[at&uint64(len(s.slots)-1)]
		if *slot == 0 || bytes.Equal(s.At(int64(*slot-1)), text) {
			return slot
		}
	}
}

func (s *textSet) find(text []byte) (number uint32, found bool) {
	slot := *s.slot(text)
	return slot - 1, slot != 0
}

// add numbers a text that is not yet in the set.
func (s *textSet) add(text []byte) uint32 {
	if 2*s.len() >= len(s.slots) {
		old := s.slots
		s.slots = make([]uint32, 2*len(old))
		for _, slot := range old {
			if slot != 0 {
				*s.slot(s.At(int64(slot - 1))) = slot
			}
		}
	}
	s.Bytes = append(s.Bytes, text...)
	number := s.addBlank()
	*s.slot(text) = number + 1
	return number
}

// addBlank numbers an entry that no text finds.
func (s *textSet) addBlank() uint32 {
	s.Ends = append(s.Ends, int64(len(s.Bytes)))
	return uint32(s.len() - 1)
}
