package feature

import (
	"context"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// Text is the Form of free text.
const Text Form = "text"

// text has a feature, COL=token, for each token. It is the square root of the token's share of the row's tokens, so a row
// has length 1, and does not depend on any other. Training scales it by the inverse document frequency.
type text Column

const (
	// maxShortWords is the mean length up to which documents need pairs and trigrams. Longer ones gain little from them.
	maxShortWords = 80
	// maxLearntTokens bounds the vocabulary, which is learnt from a sample of the documents if they have more.
	maxLearntTokens = 1 << 23
)

func (*text) accepts(shape Shape, _ scalar.Type) bool  { return shape == ScalarShape }
func (*text) init(Stored) error                        { return nil }
func (c *text) isValid() bool                          { return c.Length == 0 }
func (c *text) Width() int                             { return len(c.Values) }
func (c *text) AppendSuffix(name []byte, i int) []byte { return (*category)(c).AppendSuffix(name, i) }

func (*text) Traits() Traits {
	return Traits{Shape: ScalarShape, Unit: "token", Levels: true, Tokens: true, KeepsZeros: true, Ragged: true}
}

// Screen chooses the tokens and the sample by the length of the first documents.
func (c *text) Screen(_ context.Context, chunk Chunk, rows int, selected dataset.Mask, allRows int64) (*Ignored, error) {
	r, err := c.open(chunk, nil)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	const maxWords = 1 << 16
	var documents, words, tokens float64
	err = r.eachDocument(rows, selected, func(document []byte) error {
		if len(document) > 0 && (words < maxWords || documents < 256) {
			documents, words, tokens = documents+1, words+float64(len(r.split(document, false))), tokens+float64(len(document))
		}
		return nil
	})
	if c.Ngrams = words <= maxShortWords*documents; !c.Ngrams {
		tokens = words // or else there are about as many as bytes
	}
	if all := tokens / documents * float64(allRows); all > maxLearntTokens {
		c.OneIn = uint64(math.Ceil(all / maxLearntTokens))
	}
	return nil, err
}

func (c *text) Fit(limits Limits) *Fitter {
	f := newFitter(NewVocabulary((*Column)(c), OfLevels, limits.Levels), false)
	f.Levels.Type, f.Sampled = scalar.String, c.OneIn > 1
	f.Finish = func(Training) (*Ignored, error) { return requireLevels((*Column)(c)) }
	return f
}

func (c *text) Encode(chunk Chunk, levels *Vocabulary) (EntryReader, error) {
	return c.open(chunk, levels)
}

func (c *text) open(chunk Chunk, levels *Vocabulary) (*textReader, error) {
	values, err := chunk.Values()
	return &textReader{ValueReader: values, column: c, chunk: chunk, levels: levels}, err
}

// textReader encodes a chunk of documents.
type textReader struct {
	ValueReader
	tokenizer
	column *text
	chunk  Chunk
	levels *Vocabulary

	formatted []byte
	codes     []uint32
	counts    []uint32 // by code; zero between documents
	last      Entries
}

// eachDocument visits the next n rows. One that is null or not selected is empty.
func (r *textReader) eachDocument(n int, selected dataset.Mask, visit func([]byte) error) error {
	row, stored := -1, r.Type()
	return r.ValueReader.Read(n, func(v *scalar.Values, from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			document := v.At(i)
			if stored.Kind != scalar.Text && stored.Kind != scalar.Binary {
				r.formatted = stored.AppendText(r.formatted[:0], v, i, stored)
				document = r.formatted
			}
			if row++; !selected.Has(row) || r.chunk.IsNull(document) {
				document = nil
			}
			err = visit(document)
		}
		return err
	}, func() error { row++; return visit(nil) })
}

func (r *textReader) Read(n int, selected dataset.Mask) (*Entries, error) {
	e := &r.last
	*e = Entries{Rows: n, Starts: append(e.Starts[:0], 0), Codes: e.Codes[:0], Values: slices.Grow(e.Values[:0], 1)}
	return e, r.eachDocument(n, selected, func(document []byte) (err error) {
		if r.levels.fixed || r.column.OneIn <= 1 || xxh3.Hash(document)%r.column.OneIn == 0 {
			err = r.add(r.split(document, r.column.Ngrams))
		}
		e.Starts = append(e.Starts, int64(len(e.Codes)))
		return err
	})
}

// add appends an entry for each distinct token of a document that the vocabulary has or gains.
func (r *textReader) add(tokens [][]byte) error {
	r.codes = scalar.Resize(r.codes, len(tokens))
	if !r.levels.FindAll(tokens, r.codes) && !r.levels.fixed {
		if err := r.levels.addPending(tokens, r.codes); err != nil {
			return err
		}
	}
	e := &r.last
	first := len(e.Codes)
	distinct, n := slices.Grow(e.Codes, len(tokens))[:first+len(tokens)], first
	for _, code := range r.codes {
		if int(code) >= len(r.counts) {
			if code == PendingCode {
				continue
			}
			r.counts = append(r.counts, make([]uint32, int(code)+1)...)
		}
		distinct[n] = code
		if r.counts[code]++; r.counts[code] == 1 {
			n++
		}
	}
	e.Codes = distinct[:n]
	for _, code := range e.Codes[first:] {
		// A float32 is the same in a dense matrix of either width.
		e.Values = append(e.Values, float64(float32(math.Sqrt(float64(float32(r.counts[code])/float32(len(tokens)))))))
		r.counts[code] = 0
	}
	return nil
}
