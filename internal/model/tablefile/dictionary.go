package tablefile

import "github.com/klauspost/compress/s2"

// dictionary is the dictionary page of the features' names in a row group.
type dictionary struct {
	page storedPage
	// whole says that it has all the run's terms, in order. Otherwise it has those of terms, and places has each
	// one's place there plus one.
	whole          bool
	terms, indices []uint32
}

// cover makes the dictionary hold some terms. Once a row group needs a
// good part of a vocabulary, it gets all of it, which is spelt and compressed only once for such row groups.
func (d *dictionary) cover(names *Names, terms []uint32) {
	if 2*len(terms) >= names.Count {
		if !d.whole {
			d.format(names, names.Count, func(index int) uint32 { return uint32(index) })
		}
		d.whole = true
		return
	}
	if d.indices == nil {
		d.indices = make([]uint32, names.Count)
	}
	for _, term := range d.terms {
		d.indices[term] = 0
	}
	d.whole, d.terms = false, d.terms[:0]
	for _, term := range terms {
		if d.indices[term] == 0 {
			d.terms = append(d.terms, term)
			d.indices[term] = uint32(len(d.terms))
		}
	}
	d.format(names, len(d.terms), func(index int) uint32 { return d.terms[index] })
}

func (d *dictionary) indexOf(term uint32) uint32 {
	if d.whole {
		return term
	}
	return d.indices[term] - 1
}

func (d *dictionary) format(names *Names, count int, termAt func(index int) uint32) {
	const usualBytes = 20
	plain := make([]byte, 0, usualBytes*count)
	for index := range count {
		plain = appendPlain(plain, names.At(termAt(index)))
	}
	d.page = storedPage{s2.EncodeSnappy(d.page.body[:cap(d.page.body)], plain), len(plain), count}
}
