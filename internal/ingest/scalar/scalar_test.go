package scalar

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func parse(t *testing.T, name string) Type {
	t.Helper()
	parsed, err := Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestWiden(t *testing.T) {
	for _, c := range [][3]string{
		{"int8", "uint8", "int16"}, {"uint64", "int8", "decimal(20, 0)"}, {"bool", "int8", "int8"}, {"uint16", "uint32", "uint32"},
		{"int16", "float16", "float32"}, {"int32", "float32", "float64"}, {"decimal(5, 2)", "int32", "decimal(12, 2)"},
		{"decimal(38, 0)", "decimal(5, 4)", "decimal256(42, 4)"}, {"null", "date32", "date32"}, {"utf8", "large_utf8", "large_utf8"},
		{"timestamp[ms, tz=UTC]", "timestamp[ns, tz=Asia/Tokyo]", "timestamp[ns, tz=UTC]"}, {"time32[s]", "time64[us]", "time64[us]"},
		{"timestamp[ms, tz=UTC]", "timestamp[ms]", ""}, {"utf8", "int8", ""}, {"date32", "int32", ""},
	} {
		for _, pair := range [][2]int{{0, 1}, {1, 0}} {
			if got, ok := Widen(parse(t, c[pair[0]]), parse(t, c[pair[1]])); ok != (c[2] != "") || ok && got.String() != c[2] {
				t.Errorf("%q: got %s, %v", c, got, ok)
			}
		}
	}
}

func TestTextsOfStoredValues(t *testing.T) {
	little := func(x int64, width int) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(x))[:width] }
	for _, c := range []struct {
		name string
		raw  []byte
		text string
	}{
		{"int8", little(-128, 1), "-128"},
		{"uint64", little(-1, 8), "18446744073709551615"},
		{"float16", little(1, 2), "5.9604645e-08"},
		{"float32", little(0x3dcccccd, 4), "0.1"},
		{"float64", little(0x43b0000000000001, 8), "1152921504606847232"},
		{"decimal(9, 3)", append(little(-50, 8), little(-1, 8)...), "-0.05"},
		{"decimal(9, -2)", append(little(7, 8), little(0, 8)...), "700"},
		{"date32", little(19723, 4), "2024-01-01"},
		{"date64", little(-86400000, 8), "1969-12-31"},
		{"time32[ms]", little(3723500, 4), "01:02:03.5"},
		{"timestamp[us]", little(-1, 8), "1969-12-31T23:59:59.999999"},
		{"timestamp[s, tz=Asia/Tokyo]", little(60, 8), "1970-01-01T00:01:00Z"},
		{"duration[ms]", little(-1500, 8), "-1.5s"},
		{"fixed_size_binary[3]", []byte("\xff\\a"), `\xff\\a`},
		{"extension<arrow.uuid>", slices.Repeat([]byte{0xab}, 16), "abababab-abab-abab-abab-abababababab"},
	} {
		as := parse(t, c.name)
		if got := string(as.AppendText([]byte("x"), &Values{Width: len(c.raw), Data: c.raw}, 0, as)); got != "x"+c.text {
			t.Errorf("%s: got %q, want %q", c.name, got[1:], c.text)
		}
		if got, ok := as.NewBuilder(1).parse(c.text); !ok || !slices.Equal(got[:len(c.raw)], c.raw) {
			t.Errorf("%s: %q is stored as %x, want %x", c.name, c.text, got, c.raw)
		}
	}
}

func TestEveryFloat16(t *testing.T) {
	for bits := range 1 << 16 {
		exponent, fraction := bits>>10&31, float64(bits&1023)
		want := math.Ldexp(1024+fraction, exponent-25)
		switch exponent {
		case 0:
			want = math.Ldexp(fraction, -24)
		case 31:
			want = math.Inf(1) * (1 - min(fraction, 1))
		}
		want *= float64(1 - 2*(bits>>15))
		if got := floatOf([]byte{byte(bits), byte(bits >> 8)}); got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
			t.Fatalf("%#x: got %v, want %v", bits, got, want)
		}
	}
}

func TestDecimalsAreTheirNearestFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		raw, scale := make([]byte, 1+random.IntN(16)), random.IntN(30)
		x := new(big.Int)
		for i := range raw {
			raw[i] = byte(random.Uint32())
			digit := int64(raw[i])
			if i == 0 {
				digit = int64(int8(raw[i]))
			}
			x.Add(x.Lsh(x, 8), big.NewInt(digit))
		}
		want, _ := new(big.Rat).SetFrac(x, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).Float64()
		if got := decimalOf(raw, true, scale); got != want {
			t.Fatalf("%v at scale %d: got %v, want %v", x, scale, got, want)
		}
	}
}

func TestTypedValuesOutsideTheType(t *testing.T) {
	for _, c := range [][2]string{{"int8", "128"}, {"uint8", "-1"}, {"int64", "1.5"}, {"int64", "4/2"}, {"bool", "yes"}, {"date32", "today"}} {
		if text, ok := parse(t, c[0]).Canonical(c[1]); ok {
			t.Errorf("%q became %q", c, text)
		}
	}
}

// FuzzTyped covers what comes from flags and models files: the name of a type, and a value of it.
func FuzzTyped(f *testing.F) {
	for _, c := range [][2]string{{"int8", "1e2"}, {"decimal(9, 2)", "-.50"}, {"float32", "0.1"}, {"timestamp[ms, tz=UTC]", "2024-01-01 10:00:00"}, {"duration[us]", "2s"}} {
		f.Add(c[0], c[1])
	}
	f.Fuzz(func(t *testing.T, name, typed string) {
		as, err := Parse(name)
		if err != nil {
			return
		}
		if text, ok := as.Canonical(typed); ok && as.Numeric() {
			if again, ok := as.Canonical(text); !ok || again != text {
				t.Errorf("%q became %q and then %q", typed, text, again)
			}
		}
		if b := as.NewBuilder(1); b.AppendText(typed) == nil {
			if built, err := b.Array(); err != nil || built.Len() != 1 {
				t.Errorf("%q gave %v", typed, err)
			}
		}
	})
}
