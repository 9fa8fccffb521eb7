// Package scalar defines the types of single values: how they are promoted, and how stored values convert to
// numbers and canonical text.
package scalar

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
)

// Kind is a family of types.
type Kind uint8

// The kinds. Bool to Decimal are numbers, in the order in which they widen.
const (
	Other Kind = iota
	Null
	Bool
	Uint
	Int
	Decimal
	Float
	Text
	Binary
	UUID
	Date
	Time
	Timestamp
	Duration
)

// Type is a logical type, whatever its encoding in a file.
type Type struct {
	Kind  Kind
	Large bool // text or binary with 64-bit offsets
	Bits  int  // of an integer, float, date or binary of fixed size
	// Precision counts a decimal's digits. Scale counts those after the point, also of seconds.
	Precision, Scale int
	Zone             string
}

// String is the type of ordinary text.
var String = Type{Kind: Text}

// plain pairs the Arrow types that have no parameters with ours.
var plain = []struct {
	arrow arrow.DataType
	Type
}{
	{arrow.Null, Type{Kind: Null}},
	{arrow.FixedWidthTypes.Boolean, Type{Kind: Bool, Bits: 1}},
	{arrow.PrimitiveTypes.Int8, Type{Kind: Int, Bits: 8}},
	{arrow.PrimitiveTypes.Int16, Type{Kind: Int, Bits: 16}},
	{arrow.PrimitiveTypes.Int32, Type{Kind: Int, Bits: 32}},
	{arrow.PrimitiveTypes.Int64, Type{Kind: Int, Bits: 64}},
	{arrow.PrimitiveTypes.Uint8, Type{Kind: Uint, Bits: 8}},
	{arrow.PrimitiveTypes.Uint16, Type{Kind: Uint, Bits: 16}},
	{arrow.PrimitiveTypes.Uint32, Type{Kind: Uint, Bits: 32}},
	{arrow.PrimitiveTypes.Uint64, Type{Kind: Uint, Bits: 64}},
	{arrow.FixedWidthTypes.Float16, Type{Kind: Float, Bits: 16}},
	{arrow.PrimitiveTypes.Float32, Type{Kind: Float, Bits: 32}},
	{arrow.PrimitiveTypes.Float64, Type{Kind: Float, Bits: 64}},
	{arrow.BinaryTypes.String, String},
	{arrow.BinaryTypes.StringView, String},
	{arrow.BinaryTypes.LargeString, Type{Kind: Text, Large: true}},
	{arrow.BinaryTypes.Binary, Type{Kind: Binary}},
	{arrow.BinaryTypes.BinaryView, Type{Kind: Binary}},
	{arrow.BinaryTypes.LargeBinary, Type{Kind: Binary, Large: true}},
	{arrow.FixedWidthTypes.Date32, Type{Kind: Date, Bits: 32}},
	{arrow.FixedWidthTypes.Date64, Type{Kind: Date, Bits: 64}},
}

// maxDigits is the greatest precision of a decimal.
const maxDigits = 76

// Of returns the type of an Arrow type's values. Its kind is Other if they are not scalars.
func Of(t arrow.DataType) Type {
	switch t := t.(type) {
	case *extensions.UUIDType:
		return Type{Kind: UUID}
	case *extensions.Bool8Type:
		return Of(arrow.FixedWidthTypes.Boolean)
	case arrow.ExtensionType:
		return Of(t.StorageType())
	case *arrow.DictionaryType:
		return Of(t.ValueType)
	case arrow.DecimalType:
		precision, scale := int(t.GetPrecision()), int(t.GetScale())
		if precision < 1 || max(precision, scale, -scale) > maxDigits {
			return Type{}
		}
		return Type{Kind: Decimal, Precision: precision, Scale: scale}
	case *arrow.FixedSizeBinaryType:
		if t.ByteWidth <= 0 {
			return Type{}
		}
		return Type{Kind: Binary, Bits: 8 * t.ByteWidth}
	case *arrow.TimestampType:
		return Type{Kind: Timestamp, Scale: 3 * int(t.Unit), Zone: t.TimeZone}
	case *arrow.DurationType:
		return Type{Kind: Duration, Scale: 3 * int(t.Unit)}
	case arrow.TemporalWithUnit: // time32 and time64
		return Type{Kind: Time, Scale: 3 * int(t.TimeUnit())}
	}
	for _, known := range plain {
		if known.arrow.ID() == t.ID() {
			return known.Type
		}
	}
	return Type{}
}

// Arrow returns the equivalent Arrow type.
func (t Type) Arrow() arrow.DataType {
	for _, known := range plain {
		if known.Type == t {
			return known.arrow
		}
	}
	switch unit := arrow.TimeUnit(t.Scale / 3); {
	case t.Kind == UUID:
		return extensions.NewUUIDType()
	case t.Kind == Decimal && t.Precision <= 38:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case t.Kind == Decimal:
		return &arrow.Decimal256Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case t.Kind == Binary:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Bits / 8}
	case t.Kind == Time && unit <= arrow.Millisecond:
		return &arrow.Time32Type{Unit: unit}
	case t.Kind == Time:
		return &arrow.Time64Type{Unit: unit}
	case t.Kind == Timestamp:
		return &arrow.TimestampType{Unit: unit, TimeZone: t.Zone}
	case t.Kind == Duration:
		return &arrow.DurationType{Unit: unit}
	}
	return arrow.Null
}

// String returns Arrow's name for the type.
func (t Type) String() string { return t.Arrow().String() }

// Parse is the inverse of String.
func Parse(name string) (Type, error) {
	for _, known := range plain {
		if known.arrow.String() == name {
			return known.Type, nil
		}
	}
	var first, second int
	candidates := []Type{{Kind: UUID}}
	_, numbers, _ := strings.Cut(name, "(")
	if _, err := fmt.Sscanf(numbers, "%d, %d)", &first, &second); err == nil {
		candidates = append(candidates, Type{Kind: Decimal, Precision: first, Scale: second})
	}
	if _, err := fmt.Sscanf(name, "fixed_size_binary[%d]", &first); err == nil {
		candidates = append(candidates, Type{Kind: Binary, Bits: 8 * first})
	}
	_, zone, _ := strings.Cut(strings.TrimSuffix(name, "]"), ", tz=")
	for scale := 0; scale <= 9; scale += 3 {
		candidates = append(candidates,
			Type{Kind: Time, Scale: scale}, Type{Kind: Duration, Scale: scale}, Type{Kind: Timestamp, Scale: scale, Zone: zone})
	}
	for _, t := range candidates {
		if t.String() == name && Of(t.Arrow()) == t {
			return t, nil
		}
	}
	return Type{}, fmt.Errorf("unknown column type %q", name)
}

// Numeric reports whether values of the type can be features.
func (t Type) Numeric() bool { return Bool <= t.Kind && t.Kind <= Float }

// IsFloat32 reports whether float32 holds every value of the type exactly.
func (t Type) IsFloat32() bool {
	return t.Kind == Null || t.Kind == Float && t.Bits <= 32 || t.Numeric() && t.Kind != Decimal && t.Bits <= 16
}

// Widen returns a type that holds the values of both a and b, if there is one.
func Widen(a, b Type) (Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == Other:
		return Type{}, false
	case a == b, a.Kind == Null:
		return b, true
	case a.Numeric() && b.Numeric():
		return widenNumbers(a, b), true
	case a == Type{Kind: Binary, Bits: 128} && b.Kind == UUID: // as older writers store a UUID
		return a, true
	case a.Kind == Date && b.Kind == Timestamp && b.Zone == "":
		return b, true
	case a.Kind == Text && b.Kind == Binary, a.Kind == Binary && b.Kind == Binary:
		return Type{Kind: Binary, Large: a.Large || b.Large}, true
	case a.Kind != b.Kind, (a.Zone == "") != (b.Zone == ""):
		return Type{}, false
	}
	if a.Zone != b.Zone {
		a.Zone = "UTC"
	}
	a.Large, a.Bits, a.Scale = a.Large || b.Large, max(a.Bits, b.Bits), max(a.Scale, b.Scale)
	return a, true
}

// widenNumbers needs a.Kind ≤ b.Kind.
func widenNumbers(a, b Type) Type {
	switch {
	case b.Kind == Float && a.IsFloat32() && b.IsFloat32():
		return Type{Kind: Float, Bits: 32}
	case b.Kind == Float:
		return Type{Kind: Float, Bits: 64}
	case b.Kind == Decimal, a.Kind == Uint && a.Bits == 64 && b.Kind == Int:
		scale := max(a.Scale, b.Scale)
		return Type{Kind: Decimal, Precision: min(maxDigits, max(a.wholeDigits(), b.wholeDigits())+scale), Scale: scale}
	case a.Kind == Uint && b.Kind == Int:
		a.Bits *= 2
	}
	return Type{Kind: b.Kind, Bits: max(a.Bits, b.Bits)}
}

func (t Type) wholeDigits() int {
	if t.Kind == Decimal {
		return t.Precision - t.Scale
	}
	return t.Bits*3/10 + 1
}
