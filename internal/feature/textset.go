package feature

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/rand/v2"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/arena"
)

// textSet numbers texts in the order of adding. It is faster than a map and has no pointers to scan,
// which matters with a million groups or words.
type textSet struct {
	dataset.Texts
	slots []slot // by hash, with linear probing
	shift uint   // takes a hash to a slot
}

// slot holds a short text whole, so that finding one touches a single cache line.
type slot struct {
	tag    uint64 // 0 if the slot is empty
	number uint32
}

// longTag marks the tag of a text of 8 bytes or more, which is its hash. A shorter one's is its bytes and length.
const longTag = 1 << 63

var (
	textSeed = maphash.MakeSeed()
	tagSeed  = rand.Uint64()
)

func tagOf(text []byte) uint64 {
	var word uint64
	switch n := uint(len(text)); {
	case n >= 8:
		return maphash.Bytes(textSeed, text) | longTag
	case cap(text) >= 8:
		word = binary.LittleEndian.Uint64(text[:8]) & (1<<(8*n%64) - 1)
	default:
		for i, b := range text {
			word |= uint64(b) << (8 * i)
		}
	}
	return word | uint64(len(text)+1)<<56
}

// capacity returns how many texts some slots may hold. A large set trades longer probes for memory.
func capacity(slots int) int {
	if slots >= 1<<20 {
		return slots / 3 * 2
	}
	return slots / 2
}

// newTextSet returns a set with capacity for n texts.
func newTextSet(n int) textSet {
	s := textSet{shift: 60}
	for capacity(1<<(64-s.shift)) < n {
		s.shift--
	}
	s.slots = arena.MakeLarge[slot](1 << (64 - s.shift))
	return s
}

func (s *textSet) len() int { return len(s.Ends) }

// home returns the first slot that a tag may be in.
func (s *textSet) home(tag uint64) int {
	const odd = 0x9e3779b97f4a7c15
	mixed := (tag ^ tagSeed) * odd
	return int((mixed ^ mixed>>32) * odd >> (s.shift % 64))
}

// slot returns where a text is, or else where it would go.
func (s *textSet) slot(text []byte, tag uint64) *slot {
	for at := s.home(tag); ; at = (at + 1) & (len(s.slots) - 1) {
		slot := &s.slots[at]
		if slot.tag == 0 || slot.tag == tag && (tag < longTag || bytes.Equal(s.At(int64(slot.number)), text)) {
			return slot
		}
	}
}

func (s *textSet) find(text []byte) (number uint32, found bool) {
	slot := s.slot(text, tagOf(text))
	return slot.number, slot.tag != 0
}

// add numbers a text that is not yet in the set.
func (s *textSet) add(text []byte) uint32 {
	if s.len() >= capacity(len(s.slots)) {
		s.grow()
	}
	s.Bytes = append(s.Bytes, text...)
	tag, number := tagOf(text), s.addBlank()
	*s.slot(text, tag) = slot{tag, number}
	return number
}

func (s *textSet) grow() {
	old := s.slots
	s.slots, s.shift = arena.MakeLarge[slot](2*len(old)), s.shift-1
	// One step of growth leaves less garbage than append's many.
	s.Ends, s.Bytes = slices.Grow(s.Ends, capacity(len(s.slots))-s.len()), slices.Grow(s.Bytes, len(s.Bytes))
	for _, slot := range old {
		if slot.tag == 0 {
			continue
		}
		at := s.home(slot.tag)
		for s.slots[at].tag != 0 {
			at = (at + 1) & (len(s.slots) - 1)
		}
		s.slots[at] = slot
	}
}

// addBlank numbers an entry that no text finds.
func (s *textSet) addBlank() uint32 {
	s.Ends = append(s.Ends, int64(len(s.Bytes)))
	return uint32(s.len() - 1)
}
