package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
)

// Codes that stand for no value of a vocabulary.
const (
	nullCode    = math.MaxUint32 - iota // as a uint16, dataset.NoClass
	unseenCode                          // a value outside a closed vocabulary; as a uint16, dataset.UnseenClass
	pendingCode                         // not yet looked up
)

// purpose is what a vocabulary holds.
type purpose uint8

const (
	labelClasses  purpose = iota // NaN is null
	featureLevels                // NaN is null
	groupKeys                    // NaN and null are values
)

// vocabulary numbers the distinct values of a column.
type vocabulary struct {
	column  *feature.Column
	as      scalar.Type
	purpose purpose
	limit   int // of values, while it is open

	closed      bool     // it no longer changes, and needs no lock
	index       func()   // fills a closed one's values, which are not needed if its codes were cached
	allowUnseen bool     // a label outside the closed classes is no error
	matcher     *Matcher // set if the column was settled on other files

	metNA atomic.Bool // a label's NA was taken for no label

	mu     sync.RWMutex
	values textSet
	null   uint32 // the code of a null
}

// newVocabulary needs a column whose type is valid.
func newVocabulary(column *feature.Column, p purpose, limit int) *vocabulary {
	as, _ := scalar.Parse(column.Type)
	return &vocabulary{column: column, as: as, purpose: p, limit: limit, values: newTextSet(0), null: nullCode}
}

// closedVocabulary holds the column's Values.
func closedVocabulary(column *feature.Column, p purpose) *vocabulary {
	v := newVocabulary(column, p, 0)
	v.index = sync.OnceFunc(func() {
		v.values = newTextSet(len(column.Values))
		for _, text := range column.Values {
			v.values.add([]byte(text))
		}
	})
	v.closed = true
	switch column.Nulls {
	case feature.NullIsLevel:
		v.null = uint32(len(column.Values))
	case feature.NullIsUnseen:
		v.null = unseenCode
	case feature.NullIsMissing:
	}
	return v
}

func (in *Input) closeVocabularies() {
	c := &in.Columns
	in.classes = make([]*vocabulary, len(c.Labels))
	in.levels = make([]*vocabulary, len(c.Features))
	for i := range c.Labels {
		if c.Labels[i].Form != feature.ListElement {
			in.classes[i] = closedVocabulary(&c.Labels[i], labelClasses)
		}
	}
	for i := range c.Features {
		if c.Features[i].HasLevels() {
			in.levels[i] = closedVocabulary(&c.Features[i], featureLevels)
		}
	}
}

// lock returns the function that unlocks.
func (v *vocabulary) lock() func() {
	if v.closed {
		return func() {}
	}
	v.mu.Lock()
	return v.mu.Unlock
}

// findAll is that of textSet. Workers share it, and need the lock only for new values.
func (v *vocabulary) findAll(texts [][]byte, codes []uint32) bool {
	if !v.closed {
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	return v.values.findAll(texts, codes)
}

func (v *vocabulary) codeOfNull() uint32 {
	if !v.closed && v.null == nullCode && (v.purpose == groupKeys || v.column.Nulls != feature.NullIsMissing) {
		v.null = v.values.addBlank()
	}
	return v.null
}

// limitError says that a column has too many values, which is the fault of no one row.
type limitError struct{ error }

var errNotUTF8 = errors.New("the text is not valid UTF-8")

// code returns the number of a canonical text.
func (v *vocabulary) code(text []byte) (uint32, error) {
	if code, ok := v.values.find(text); ok {
		return code, nil
	}
	name, full := v.column.Name, v.count() >= v.limit
	switch {
	case v.purpose != groupKeys && v.as.Numeric() && string(text) == "NaN":
		return v.codeOfNull(), nil
	case v.closed && v.purpose == labelClasses && !v.allowUnseen:
		return 0, &UnseenClass{Column: name, Value: string(text)}
	case v.closed:
		return unseenCode, nil
	case !isCandidate(v.column) && !utf8.Valid(text):
		return 0, errNotUTF8
	case full && v.purpose == labelClasses:
		return 0, limitError{fmt.Errorf("the label %q has more than the limit of %d classes: %s", name, v.limit, notClasses)}
	case full:
		return 0, limitError{fmt.Errorf("the column %q has more values than %s", name, featureLimit(v.limit))}
	}
	return v.values.add(text), nil
}

// count returns how many values there are, besides null.
func (v *vocabulary) count() int {
	if int(v.null) < v.values.len() {
		return v.values.len() - 1
	}
	return v.values.len()
}

// merge adds the values of another vocabulary of the same column.
func (v *vocabulary) merge(other *vocabulary) (err error) {
	defer v.lock()()
	for code := 0; code < other.values.len() && err == nil; code++ {
		if uint32(code) == other.null {
			v.codeOfNull()
		} else {
			_, err = v.code(other.values.At(int64(code)))
		}
	}
	return err
}

// sortValues sorts the values into the column, and returns the new code of each old one.
func (v *vocabulary) sortValues(ctx context.Context) ([]uint32, error) {
	order, err := v.order(ctx)
	if err != nil {
		return nil, err
	}
	values := dataset.KeyColumn{Values: v.values.Texts, Null: v.null}
	recoded := make([]uint32, len(order))
	v.column.Values = make([]string, 0, len(order))
	for i, code := range order {
		recoded[code] = uint32(i)
		if value := values.At(int(code)); value.Null {
			v.column.Nulls = feature.NullIsLevel
		} else {
			v.column.Values = append(v.column.Values, value.Text)
		}
	}
	return recoded, nil
}

// recode replaces each code that stands for a value with the one that settle gave it.
func recode[T code](codes []T, recoded []uint32) {
	for i, old := range codes {
		if int(old) < len(recoded) {
			codes[i] = T(recoded[old])
		}
	}
}
