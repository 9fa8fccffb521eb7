package feature

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
)

// Codes that stand for no value of a vocabulary.
const (
	NullCode     = math.MaxUint32 - iota // as a uint16, dataset.NoClass
	UnseenCode                           // a value outside a fixed vocabulary; as a uint16, dataset.UnseenClass
	NullListCode                         // in place of the elements of a null list
	PendingCode                          // not yet looked up
)

// Purpose is what a vocabulary holds.
type Purpose uint8

// The purposes.
const (
	OfClasses Purpose = iota // of a label; NaN is null
	OfLevels                 // of a feature; NaN is null
	OfKeys                   // of groups; NaN and null are values
)

// Vocabulary gives each distinct value of a column a code. It knows values by their canonical texts.
type Vocabulary struct {
	Column  *Column
	Type    scalar.Type
	Purpose Purpose

	limit        int  // on the number of values
	allowInvalid bool // UTF-8
	fixed        bool // it no longer changes, and needs no lock
	index        sync.Once
	droppedNA    atomic.Bool // the label NA was taken as no label

	mu     sync.RWMutex
	values textSet
	null   uint32 // the code of a null
}

// NewVocabulary returns an empty vocabulary, which grows up to a limit. The column's type must be valid.
func NewVocabulary(column *Column, p Purpose, limit int) *Vocabulary {
	return &Vocabulary{Column: column, Type: column.ValueType(), Purpose: p, limit: limit, values: newTextSet(0), null: NullCode}
}

// FixedVocabulary returns the vocabulary of a column's Values. It is safe for concurrent use.
func FixedVocabulary(column *Column, p Purpose) *Vocabulary {
	v := NewVocabulary(column, p, 0)
	v.fixed = true
	switch column.Nulls {
	case NullIsLevel:
		v.null = uint32(len(column.Values))
	case NullIsUnseen:
		v.null = UnseenCode
	}
	return v
}

// Fork returns an empty vocabulary with the same settings, for Merge.
func (v *Vocabulary) Fork() *Vocabulary {
	fork := NewVocabulary(v.Column, v.Purpose, v.limit)
	fork.Type, fork.allowInvalid = v.Type, v.allowInvalid
	return fork
}

// Lock must be held for Code, NullCode and IsUnlabelled. It returns the function that unlocks.
func (v *Vocabulary) Lock() (unlock func()) {
	if v.fixed {
		v.buildIndex()
		return func() {}
	}
	v.mu.Lock()
	return v.mu.Unlock
}

// buildIndex fills a fixed vocabulary on first use, since training has usually cached the codes already.
func (v *Vocabulary) buildIndex() {
	v.index.Do(func() {
		v.values = newTextSet(len(v.Column.Values))
		for _, text := range v.Column.Values {
			v.values.add([]byte(text))
		}
	})
}

// FindAll sets the code of each text, or PendingCode if it has none, and reports whether all have one.
// Workers can call it at the same time, without Lock.
func (v *Vocabulary) FindAll(texts [][]byte, codes []uint32) bool {
	if v.fixed {
		v.buildIndex()
	} else {
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	all := true
	for i, text := range texts {
		code, found := v.values.find(text)
		if !found {
			code, all = PendingCode, false
		}
		codes[i] = code
	}
	return all
}

// addPending gives a code to each text that FindAll left pending.
func (v *Vocabulary) addPending(texts [][]byte, codes []uint32) (err error) {
	defer v.Lock()()
	for i := 0; i < len(codes) && err == nil; i++ {
		if codes[i] == PendingCode {
			codes[i], err = v.Code(texts[i])
		}
	}
	return err
}

// blankCodes returns the codes of null and of the empty text, or NullCode for one that has not been met.
func (v *Vocabulary) blankCodes() (null, empty uint32) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if empty, found := v.values.find(nil); found {
		return v.null, empty
	}
	return v.null, NullCode
}

// NullCode returns the code of a null, which it adds if null is a value of the column.
func (v *Vocabulary) NullCode() uint32 {
	if !v.fixed && v.null == NullCode && (v.Purpose == OfKeys || v.Column.Nulls != NullIsMissing) {
		v.null = v.values.addBlank()
	}
	return v.null
}

// LimitError says that a column has too many values, which is the fault of no one row.
type LimitError struct{ error }

func (e LimitError) Unwrap() error { return e.error }

// Code returns the code of a canonical text. It adds a new one, or if the vocabulary is fixed returns UnseenCode.
func (v *Vocabulary) Code(text []byte) (uint32, error) {
	if code, ok := v.values.find(text); ok {
		return code, nil
	}
	name, full := v.Column.Name, v.count() >= v.limit
	switch {
	case v.Purpose != OfKeys && v.Type.Numeric() && string(text) == "NaN":
		return v.NullCode(), nil
	case v.fixed:
		return UnseenCode, nil
	case !v.allowInvalid && !utf8.Valid(text):
		return 0, errors.New("the text is not valid UTF-8")
	case full && v.Purpose == OfClasses:
		return 0, LimitError{finding.PastLimit.Errorf("the label %q has more than the limit of %d classes: %s", name, v.limit, notClasses)}
	case full:
		return 0, LimitError{finding.PastLimit.Errorf("the column %q has more values than %s", name, describeLimit(v.limit))}
	}
	return v.values.add(text), nil
}

// Len returns the number of codes.
func (v *Vocabulary) Len() int { return v.values.len() }

// count returns the number of values besides null.
func (v *Vocabulary) count() int {
	if int(v.null) < v.Len() {
		return v.Len() - 1
	}
	return v.Len()
}

// Values returns the value of each code.
func (v *Vocabulary) Values() dataset.KeyColumn {
	return dataset.KeyColumn{Values: v.values.Texts, Null: v.null}
}

// Merge adds the values of a Fork, unless that is nil. It may be called concurrently.
func (v *Vocabulary) Merge(fork *Vocabulary) (err error) {
	if fork == nil {
		return nil
	}
	defer v.Lock()()
	for code := 0; code < fork.Len() && err == nil; code++ {
		if uint32(code) == fork.null {
			v.NullCode()
		} else {
			_, err = v.Code(fork.values.At(int64(code)))
		}
	}
	return err
}

// Sort stores the sorted values in the column, and returns the new code of each old one. It frees the
// index, so no value can be looked up afterwards.
func (v *Vocabulary) Sort(ctx context.Context) ([]uint32, error) {
	v.values.slots = nil
	order, err := v.Order(ctx)
	if err != nil {
		return nil, err
	}
	values, recoded := v.Values(), make([]uint32, len(order))
	v.Column.Values = make([]string, 0, len(order))
	for i, code := range order {
		recoded[code] = uint32(i)
		if value := values.At(int(code)); value.Null {
			v.Column.Nulls = NullIsLevel
		} else {
			v.Column.Values = append(v.Column.Values, value.Text)
		}
	}
	return recoded, nil
}
