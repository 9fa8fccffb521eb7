package csvfile

import (
	"slices"
	"strings"
	"time"
)

// dateOrder is the order of a date's year, month and day.
type dateOrder uint8

const (
	yearFirst dateOrder = iota
	dayFirst
	monthFirst
)

// dateScanner parses dates and times. Trying layouts with time.Parse takes ten times as long.
type dateScanner struct {
	rest string
	bad  bool
}

// number consumes a number of minDigits to maxDigits digits.
func (s *dateScanner) number(minDigits, maxDigits int) (x int) {
	n := countDigits(s.rest[:min(len(s.rest), maxDigits)])
	for i := range n {
		x = 10*x + int(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[n:], s.bad || n < minDigits
	return x
}

// skip consumes a literal, if it is next.
func (s *dateScanner) skip(mark string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, mark)
	return found
}

func (s *dateScanner) expect(mark string) { s.bad = !s.skip(mark) || s.bad }

// delimiter consumes the delimiter between the parts of a date.
func (s *dateScanner) delimiter() (mark string) {
	if s.bad = s.bad || s.rest == "" || strings.IndexByte("-/. ", s.rest[0]) < 0; !s.bad {
		mark, s.rest = s.rest[:1], s.rest[1:]
	}
	return mark
}

var monthNames = strings.Fields("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec")

// month consumes a number, or an English month name in full or in three letters.
func (s *dateScanner) month() (month int, named bool) {
	if len(s.rest) < 3 || isDigit(s.rest[0]) {
		return s.number(1, 2), false
	}
	month = 1 + slices.IndexFunc(monthNames, func(name string) bool { return strings.EqualFold(name, s.rest[:3]) })
	if month > 0 && !s.skip(time.Month(month).String()) {
		s.rest = s.rest[3:]
	}
	return month, true
}

// date returns the seconds from 1970 to the start of the day.
func (s *dateScanner) date(o dateOrder) int64 {
	var (
		year, month, day int
		mark             string
		named            bool
	)
	switch o {
	case yearFirst:
		year, mark = s.number(4, 4), s.delimiter()
		month, named = s.month()
		s.expect(mark)
		day = s.number(1, 2)
	case dayFirst:
		day, mark = s.number(1, 2), s.delimiter()
		month, named = s.month()
	case monthFirst:
		month, named = s.month()
		mark, day = s.delimiter(), s.number(1, 2)
		s.bad = s.bad || mark == "." // dates with points always have the day first
		s.skip(",")
	}
	if o != yearFirst {
		s.expect(mark)
		if countDigits(s.rest) == 2 && (named || mark == "/") {
			year = 1969 + (s.number(2, 2)+31)%100 // the POSIX pivot: 69 is 1969, and 68 is 2068
		} else {
			year = s.number(4, 4)
		}
	}
	if s.bad = s.bad || mark == " " && !named || month < 1 || month > 12; s.bad {
		return 0
	}
	start := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	s.bad = day < 1 || day > 28 && start.Day() != day
	return start.Unix()
}

// clock returns the microseconds from the start of the day.
func (s *dateScanner) clock() int64 {
	if !s.skip("T") {
		s.expect(" ")
	}
	hour := s.number(1, 2)
	s.expect(":")
	minute, second, micros := s.number(2, 2), 0, 0
	if s.skip(":") {
		second = s.number(2, 2)
	}
	if s.skip(".") {
		digits := countDigits(s.rest)
		for micros = s.number(1, 6); digits < 6; digits++ {
			micros *= 10
		}
		s.number(0, 3)
	}
	if afternoon := s.skip(" PM"); afternoon || s.skip(" AM") {
		s.bad, hour = s.bad || hour > 12, hour%12
		if afternoon {
			hour += 12
		}
	}
	s.bad = s.bad || hour > 23 || minute > 59 || second > 59
	return int64((hour*60+minute)*60+second)*1e6 + int64(micros)
}

// zone returns the microseconds that a time is ahead of UTC.
func (s *dateScanner) zone() int64 {
	s.skip(" ")
	if s.skip("Z") || s.skip("UTC") {
		return 0
	}
	sign := int64(-1)
	if !s.skip("-") {
		sign = 1
		s.expect("+")
	}
	hours := s.number(2, 2)
	s.skip(":")
	return sign * int64(60*hours+s.number(0, 2)) * 60e6
}

// dateParser parses to days since 1970.
func dateParser(o dateOrder) parser {
	return func(cell string) (uint64, bool) {
		s := dateScanner{rest: cell}
		days := s.date(o) / (24 * 60 * 60)
		return uint64(days), !s.bad && s.rest == ""
	}
}

// timestampParser parses to microseconds since 1970. Without a zone, a date alone is midnight.
func timestampParser(o dateOrder, zoned bool) parser {
	return func(cell string) (uint64, bool) {
		s := dateScanner{rest: cell}
		micros := s.date(o) * 1e6
		if s.rest != "" && !s.bad {
			micros += s.clock()
		}
		if zoned {
			micros -= s.zone()
		}
		return uint64(micros), !s.bad && s.rest == ""
	}
}
