package scalar

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder makes an Arrow array on the Go heap, from stored values or canonical texts.
type Builder struct {
	t              Type
	width          int // 0 for text, binary and booleans
	count, nulls   int
	validity, data []byte
	offsets        []byte // the offsets of text and binary
	scratch        []byte
}

// NewBuilder returns a builder of exactly n values of the type.
func (t Type) NewBuilder(n int) *Builder {
	b := &Builder{t: t, validity: slices.Repeat([]byte{0xff}, n/8+1)}
	stored := t.Arrow()
	if extension, ok := stored.(arrow.ExtensionType); ok {
		stored = extension.StorageType()
	}
	if fixed, ok := stored.(arrow.FixedWidthDataType); ok {
		b.width = fixed.BitWidth() / 8
		// A models file can claim any width. Arrow points at a first value even if there is none.
		b.data = make([]byte, 0, (n+1)*min(fixed.BitWidth(), 256)/8+1)
	} else {
		b.offsets, b.data = make([]byte, 0, 8*(n+1)), []byte{}
		b.appendOffset()
	}
	return b
}

func (b *Builder) appendOffset() {
	if b.t.Large {
		b.offsets = binary.LittleEndian.AppendUint64(b.offsets, uint64(len(b.data)))
	} else {
		b.offsets = binary.LittleEndian.AppendUint32(b.offsets, uint32(len(b.data)))
	}
}

// append takes a value in Arrow's layout. If it is too long, its high bytes are dropped.
func (b *Builder) append(raw []byte) {
	switch {
	case b.offsets != nil:
		b.data = append(b.data, raw...)
		b.appendOffset()
	case b.t.Kind == Bool:
		b.data = b.data[:b.count/8+1]
		bitutil.SetBitTo(b.data, b.count, raw[0] != 0)
	default:
		b.data = append(b.data, raw[:b.width]...)
	}
	b.count++
}

// AppendNull appends a null.
func (b *Builder) AppendNull() {
	bitutil.ClearBit(b.validity, b.count)
	b.nulls++
	b.scratch = b.scratch[:0]
	if b.offsets == nil {
		b.scratch = append(b.scratch, make([]byte, max(1, b.width))...)
	}
	b.append(b.scratch)
}

// AppendValues appends v[from:to], of a type that widens to the builder's.
func (b *Builder) AppendValues(t Type, v *Values, from, to int) error {
	// Parquet stores small integers in four bytes, and INT96 and its decimals in ways of their own.
	same := b.offsets != nil && (t.Kind == Text || t.Kind == Binary) || t == b.t && t.Kind != Decimal && (t.Kind != Timestamp || v.Width == 8)
	if same && b.width > 0 && b.width == v.Width {
		b.data, b.count = append(b.data, v.Data[from*v.Width:to*v.Width]...), b.count+to-from
		return nil
	}
	for i := from; i < to; i++ {
		switch {
		case same:
			b.append(v.At(i))
		case t.Kind == Timestamp && v.Width == int96Bytes && b.t.Scale == 6:
			// As in Spark, the sum may wrap around, which undoes the overflow that it writes for distant years.
			day, nanoseconds := splitInt96(v.At(i))
			b.scratch = binary.LittleEndian.AppendUint64(b.scratch[:0], uint64(day*daySeconds*1e6+nanoseconds/1e3))
			b.append(b.scratch)
		case t.Kind == Decimal && b.t.Kind == Decimal && t.Scale == b.t.Scale:
			b.appendInteger(v.At(i), v.BigEndian)
		default:
			b.scratch = t.AppendText(b.scratch[:0], v, i, b.t)
			if err := b.AppendText(string(b.scratch)); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendInteger takes a two's complement integer of any length.
func (b *Builder) appendInteger(raw []byte, bigEndian bool) {
	b.scratch = append(b.scratch[:0], raw...)
	if bigEndian {
		slices.Reverse(b.scratch)
	}
	var sign byte
	if len(raw) > 0 && b.scratch[len(raw)-1] >= 0x80 {
		sign = 0xff
	}
	for len(b.scratch) < b.width {
		b.scratch = append(b.scratch, sign)
	}
	b.append(b.scratch)
}

// AppendText appends the value of a canonical text.
func (b *Builder) AppendText(text string) error {
	raw, ok := b.parse(text)
	if !ok || len(raw) < b.width {
		return fmt.Errorf("%q is not a value of type %s", text, b.t)
	}
	b.append(raw)
	return nil
}

// ValueOf parses a canonical text into a single value.
func (t Type) ValueOf(text string) (*Values, error) {
	b := t.NewBuilder(1)
	err := b.AppendText(text)
	if b.offsets != nil {
		return &Values{Texts: [][]byte{b.data}}, err
	}
	return &Values{Width: len(b.data), Data: b.data}, err
}

// parse returns the value of a canonical text in Arrow's layout.
func (b *Builder) parse(text string) ([]byte, bool) {
	switch t := b.t; t.Kind {
	case Text:
		return []byte(text), true
	case Binary:
		return []byte(Unescape(text)), true
	case UUID:
		raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return raw, err == nil
	case Bool:
		index := slices.Index([]string{"false", "true"}, text)
		return []byte{byte(index)}, index >= 0
	case Float:
		x, err := strconv.ParseFloat(text, max(32, t.Bits))
		return binary.LittleEndian.AppendUint64(nil, floatBits(x, t.Bits)), err == nil
	}
	x, ok := b.t.integer(text)
	if !ok || x.BitLen() > 8*b.width {
		return nil, false
	}
	if x.Sign() < 0 {
		x.Add(x, new(big.Int).Lsh(big.NewInt(1), uint(8*b.width)))
	}
	raw := x.FillBytes(make([]byte, b.width))
	slices.Reverse(raw)
	return raw, true
}

// floatBits is the inverse of floatOf. Arrow's own conversion to float16 loses subnormals.
func floatBits(x float64, bits int) uint64 {
	switch bits {
	case 64:
		return math.Float64bits(x)
	case 32:
		return uint64(math.Float32bits(float32(x)))
	}
	wide := math.Float32bits(float32(x) * 0x1p-112)
	return uint64(wide>>16&0x8000 | wide>>13&0x7fff)
}

// integer returns the stored integer of a number, a date or a time.
func (t Type) integer(text string) (*big.Int, bool) {
	if t.Numeric() || t.Kind == Duration {
		return t.unscaled(strings.TrimSuffix(text, "s"))
	}
	at, ok := parseTime(text)
	switch {
	case t.Kind == Date && t.Bits == 32:
		return big.NewInt(at.Unix() / daySeconds), ok
	case t.Kind == Date:
		return big.NewInt(at.UnixMilli()), ok
	}
	perSecond := int64(math.Pow10(t.Scale))
	count := new(big.Int).Mul(big.NewInt(at.Unix()), big.NewInt(perSecond))
	count.Add(count, big.NewInt(int64(at.Nanosecond())/(1e9/perSecond)))
	return count, ok && t.Kind != Null && count.IsInt64()
}

// Array returns what was appended.
func (b *Builder) Array() (arrow.Array, error) {
	if b.t.Kind == Null {
		return array.NewNull(b.count), nil
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(b.validity)}
	if b.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(b.offsets))
		if !b.t.Large && len(b.data) > math.MaxInt32 {
			return nil, fmt.Errorf("%d rows hold more than 2 GiB of text", b.count)
		}
	}
	buffers = append(buffers, memory.NewBufferBytes(b.data))
	return array.MakeFromData(array.NewData(b.t.Arrow(), b.count, buffers, nil, b.nulls, 0)), nil
}
