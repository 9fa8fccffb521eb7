package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"unicode/utf8"

	"plabatch/internal/dataset"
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
	labelClasses   purpose = iota // NaN is null
	categoryLevels                // NaN is null
	groupKeys                     // null is a value
)

// vocabulary numbers the distinct values of a column.
type vocabulary struct {
	column      *dataset.Column
	as          scalar.Type
	purpose     purpose
	closed      bool     // it no longer changes, and needs no lock
	allowUnseen bool     // a label outside the closed classes is no error
	matcher     *Matcher // set if the column was settled on other files

	mu     sync.Mutex
	values textSet
	null   uint32
}

// newVocabulary needs a column whose type is valid.
func newVocabulary(column *dataset.Column, p purpose) *vocabulary {
	as, _ := scalar.Parse(column.Type)
	return &vocabulary{column: column, as: as, purpose: p, values: newTextSet(), null: nullCode}
}

// closedVocabulary holds the column's Values.
func closedVocabulary(column *dataset.Column, p purpose) *vocabulary {
	v := newVocabulary(column, p)
	for _, text := range column.Values {
		v.values.add([]byte(text))
	}
	v.closed = true
	return v
}

func (in *Input) closeVocabularies() {
	c := &in.Columns
	in.classes, in.levels = make([]*vocabulary, len(c.Labels)), make([]*vocabulary, len(c.Features))
	for i := range c.Labels {
		in.classes[i] = closedVocabulary(&c.Labels[i], labelClasses)
	}
	for i := range c.Features {
		if c.Features[i].Categorical {
			in.levels[i] = closedVocabulary(&c.Features[i], categoryLevels)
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

func (v *vocabulary) codeOfNull() uint32 {
	if v.purpose == groupKeys && v.null == nullCode {
		v.null = v.values.addBlank()
	}
	return v.null
}

// limitError says that a column has too many values, which is the fault of no one row.
type limitError struct{ error }

// code returns the number of a canonical text.
func (v *vocabulary) code(text []byte) (uint32, error) {
	if code, ok := v.values.find(text); ok {
		return code, nil
	}
	name := v.column.Name
	switch {
	case v.purpose != groupKeys && v.as.Numeric() && string(text) == "NaN":
		return nullCode, nil
	case v.closed && v.purpose == labelClasses && !v.allowUnseen:
		return 0, &UnseenClass{Column: name, Value: string(text)}
	case v.closed:
		return unseenCode, nil
	case !utf8.Valid(text):
		return 0, errors.New("the text is not valid UTF-8")
	case v.purpose == labelClasses && v.values.len() == MaxClasses:
		return 0, limitError{fmt.Errorf("the label %q has more than the limit of %d classes: %s", name, MaxClasses, notClasses)}
	case v.purpose == categoryLevels && v.values.len() == MaxFeatures:
		return 0, limitError{fmt.Errorf("the categorical column %q has more values than the limit of %d features", name, MaxFeatures)}
	}
	return v.values.add(text), nil
}

// texts returns the values of a vocabulary that has no null, by code.
func (v *vocabulary) texts() []string {
	texts := make([]string, v.values.len())
	for code := range texts {
		texts[code] = string(v.values.At(int64(code)))
	}
	return texts
}

// settle sorts the values into the column, and returns the new code of each old one.
func (v *vocabulary) settle(ctx context.Context) ([]uint32, error) {
	order, err := v.order(ctx)
	if err != nil {
		return nil, err
	}
	texts, recoded := v.texts(), make([]uint32, len(order))
	v.column.Values = make([]string, len(order))
	for i, code := range order {
		v.column.Values[i], recoded[code] = texts[code], uint32(i)
	}
	return recoded, nil
}
