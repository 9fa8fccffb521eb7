package feature

import (
	"strconv"

	"plabatch/internal/ingest/scalar"
)

// vector is a list of Length numbers. Each element is a feature, COL[i].
type vector Column

func (*vector) accepts(shape Shape, t scalar.Type) bool { return shape == ListShape && IsNumeric(t) }

func (c *vector) init(in Stored) (err error) {
	c.Length, err = in.Length()
	return err
}

func (c *vector) isValid() bool { return c.Form == "" }
func (*vector) Traits() Traits  { return Traits{Shape: ListShape} }
func (c *vector) Width() int    { return c.Length }

func (*vector) AppendSuffix(name []byte, i int) []byte {
	return append(strconv.AppendInt(append(name, '['), int64(i), 10), ']')
}
