package ingest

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
// which tells with a million groups or words.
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

// newTextSet returns a set with room for n texts.
func newTextSet(n int) textSet {
	s := textSet{shift: 60}
	for capacity(1<<(64-s.shift)) < n {
		s.shift--
	}
	s.slots = arena.MakeLarge[slot](1 << (64 - s.shift))
	return s
}

// dropIndex frees the memory that finds texts. They can still be had by number.
func (s *textSet) dropIndex() { s.slots = nil }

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

// findAll sets the number of each text, or pendingCode if it may be absent, and reports whether none is.
func (s *textSet) findAll(texts [][]byte, numbers []uint32) bool {
	for from := 0; from < len(texts); from += findBatch {
		s.findFew(texts[from:min(len(texts), from+findBatch)], numbers[from:])
	}
	return !slices.Contains(numbers[:len(texts)], pendingCode)
}

const findBatch = 64

// findFew takes each step for all its texts before the next, so that their cache misses overlap.
func (s *textSet) findFew(texts [][]byte, numbers []uint32) {
	var tags [findBatch]uint64
	var homes [findBatch]int
	var first [findBatch]slot
	for i, text := range texts {
		tags[i] = tagOf(text)
		homes[i] = s.home(tags[i])
	}
	for i := range texts {
		first[i] = s.slots[homes[i]]
	}
	var long [findBatch]int // the texts whose tags do not prove them equal
	count := 0
	for i := range texts {
		found := first[i]
		for at := homes[i]; found.tag != tags[i] && found.tag != 0; {
			at = (at + 1) & (len(s.slots) - 1)
			found = s.slots[at]
		}
		numbers[i] = found.number
		if found.tag == 0 {
			numbers[i] = pendingCode
		} else if found.tag >= longTag {
			long[count], count = i, count+1
		}
	}
	var stored [findBatch][]byte
	var heads [findBatch]uint64
	for j, i := range long[:count] {
		stored[j] = s.At(int64(numbers[i]))
	}
	for j := range count {
		heads[j] = binary.LittleEndian.Uint64(stored[j])
	}
	for j, i := range long[:count] {
		if heads[j] != binary.LittleEndian.Uint64(texts[i]) || !bytes.Equal(stored[j][8:], texts[i][8:]) {
			numbers[i] = pendingCode // two texts share a hash, which find sorts out
		}
	}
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
