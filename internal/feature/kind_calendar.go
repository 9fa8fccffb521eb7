package feature

import (
	"strconv"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// Calendar is the Form of a date or a time.
const Calendar Form = "calendar"

// calendar has an indicator for each month, weekday and hour, such as COL month=3, as far as its type has those.
type calendar Column

const firstWeekday, firstHour, calendarWidth = 12, 12 + 7, 12 + 7 + 24

// IsTemporal reports whether a type holds dates or times.
func IsTemporal(t scalar.Type) bool {
	return t.Kind == scalar.Date || t.Kind == scalar.Timestamp || t.Kind == scalar.Time
}

func (*calendar) accepts(shape Shape, t scalar.Type) bool {
	return shape == ScalarShape && IsTemporal(t)
}
func (c *calendar) isValid() bool { return c.Length == 0 && c.Values == nil }

func (c *calendar) init(Stored) error {
	c.Form, c.Categorical = Calendar, true
	return nil
}

func (*calendar) Traits() Traits {
	return Traits{Shape: ScalarShape, Unit: "calendar level", Indicators: true, KeepsZeros: true, Ragged: true}
}

// indicators returns the range of all the indicators that the column has.
func (c *calendar) indicators() (from, to int) {
	switch (*Column)(c).ValueType().Kind {
	case scalar.Date:
		return 0, firstHour
	case scalar.Time:
		return firstHour, calendarWidth
	}
	return 0, calendarWidth
}

func (c *calendar) Width() int {
	from, to := c.indicators()
	return to - from
}

func (c *calendar) AppendSuffix(name []byte, i int) []byte {
	switch from, _ := c.indicators(); {
	case from+i >= firstHour:
		return strconv.AppendInt(append(name, " hour="...), int64(from+i-firstHour), 10)
	case i >= firstWeekday:
		return append(append(name, " weekday="...), time.Weekday(i-firstWeekday).String()...)
	}
	return strconv.AppendInt(append(name, " month="...), int64(i+1), 10)
}

func (*calendar) Fit(Limits) *Fitter {
	f := newFitter(nil, false)
	f.Finish = func(Training) (*Ignored, error) { return nil, nil }
	return f
}

func (c *calendar) Encode(chunk Chunk, _ *Vocabulary) (EntryReader, error) {
	times, err := chunk.Times((*Column)(c).ValueType())
	return &calendarReader{TimeReader: times, column: c}, err
}

type calendarReader struct {
	TimeReader
	column *calendar
	last   Entries
}

func (r *calendarReader) Read(n int, selected dataset.Mask) (*Entries, error) {
	e := &r.last
	*e = Entries{Rows: n, Starts: append(e.Starts[:0], 0), Codes: e.Codes[:0]}
	from, to := r.column.indicators()
	return e, r.TimeReader.Read(n, selected, func(at time.Time, present bool) {
		for _, code := range [...]int{int(at.Month()) - 1, firstWeekday + int(at.Weekday()), firstHour + at.Hour()} {
			if present && code >= from && code < to {
				e.Codes = append(e.Codes, uint32(code-from))
			}
		}
		e.Starts = append(e.Starts, int64(len(e.Codes)))
	})
}
