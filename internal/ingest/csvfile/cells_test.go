package csvfile

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestDecimalsAreRoundedAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		x := math.Ldexp(random.NormFloat64(), random.IntN(100)-40)
		// Halfway between two floats is where a wrong rounding shows.
		halfway := new(big.Float).SetPrec(60).SetFloat64(x)
		halfway.Add(halfway, big.NewFloat((math.Nextafter(x, math.Inf(1))-x)/2))
		for _, cell := range []string{fmt.Sprint(x), strconv.FormatFloat(x, 'f', 1+random.IntN(30), 64), halfway.Text('f', 1+random.IntN(22))} {
			want, _ := strconv.ParseFloat(cell, 64)
			point, ok := parseDecimal(cell, '.', ',')
			comma, _ := parseDecimal(strings.Replace(cell, ".", ",", 1), ',', '.')
			if !ok || point != math.Float64bits(want) || comma != point && strings.Contains(cell, ".") {
				t.Fatalf("%s is read as %v and %v, want %v", cell, math.Float64frombits(point), math.Float64frombits(comma), want)
			}
		}
	}
}

func TestDatesAreReadAsTimeWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for layout, f := range map[string]format{
		time.DateOnly: isoDate, "2006/1/2": isoDate, "02.01.2006": dayFirstDate, "2/1/06": dayFirstDate, "02-Jan-06": dayFirstDate,
		"2 January 2006": dayFirstDate, "1/2/2006": monthFirstDate, "Jan 2, 2006": monthFirstDate,
		"2006-01-02 15:04:05.999999": isoTimestamp, "2006-01-02T15:04": isoTimestamp, "02/01/2006 15:04": dayFirstTimestamp,
		"1/2/2006 3:04:05 PM": monthFirstTimestamp, time.RFC3339Nano: zonedTimestamp, "2006-01-02 15:04:05 -0700": zonedTimestamp,
	} {
		for range 200 {
			cell := time.Unix(random.Int64N(4e9)-1e9, random.Int64N(1e9)).In(time.FixedZone("", 1800*(random.IntN(9)-4))).Format(layout)
			at, _ := time.Parse(layout, cell)
			want := at.UnixMicro()
			if formats[f].Type == dateType {
				want = at.Unix() / 86400
			}
			if got, ok := formats[f].parse(cell); !ok || int64(got) != want {
				t.Fatalf("%s is read as %d, want %d", cell, int64(got), want)
			}
		}
	}
}

func TestCellsThatAreOnlyText(t *testing.T) {
	for _, cell := range []string{
		"007", "-01", "00.5", "0x10", "1_000", "1.5_0", "1e", "-", "+", "--1", "1.2.3", "1,23,456", "0,123.5", "12 34", "5%%", "5%5", "$", "%", "1$2", "$5€", "($5", "e5", "9223372036854775808",
		"2023-02-29", "2024-13-01", "2024-01/02", "31/31/2024", "1.2.10", "1 2 2024", "2024-01-01 24:00", "2024-01-01 13:00 PM", "T", "yes",
	} {
		for f := range text {
			if _, ok := formats[f].parse(cell); ok {
				t.Errorf("%s is read as %s", cell, formats[f].Type)
			}
		}
	}
}
