package modelfile

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/model/tablefile"
)

// checksumField must come last, since it verifies the fields before it. An altered model is written without a checksum,
// so that its copy is marked as altered too.
func checksumField(version int) tablefile.Field[Row] {
	return tablefile.Field[Row]{Name: "checksum", Codec: tablefile.Codec[Row]{
		Type: arrow.BinaryTypes.String,
		Put: func(to *tablefile.Column, m *Row) {
			if m.Altered {
				to.AddNull()
			} else {
				to.AddText(strconv.FormatUint(checksum(m, version), 16))
			}
		},
		Open: func(from arrow.Array) tablefile.Getter[Row] {
			return func(i int, m *Row) {
				m.Altered = from.(tablefile.Strings).Value(i) != strconv.FormatUint(checksum(m, version), 16)
			}
		},
	}}
}

// checksum covers every column of the format version, except best in version 1.
func checksum(m *Row, version int) uint64 {
	var buffer [1024]byte
	r := checksumBuffer(buffer[:0]).nullable(m.Eta, m.Margin, m.Bias, m.Loss, m.MinMargin, m.MarginBound).hash(dataset.Bytes(m.W)).hash(dataset.Bytes(m.Fill)).
		ints(m.Seed, m.Rows, m.Positives, m.Dropped, m.Epochs, m.Updates, m.Errors, m.HoldoutRows, m.HoldoutErrors).
		ints(m.Mistakes...).ints(m.WitnessIndices...).
		texts(m.Name, m.Label, m.Positive, m.Fingerprint, string(m.Stop), string(m.Source), string(m.Verdict), m.Message, m.SeparatingFeature).
		values(m.File, m.Negative).values(m.Key...)
	for _, row := range m.Witness {
		r = r.texts(row.File, row.ID).ints(row.Row)
	}
	if version >= 2 {
		r = r.texts(strconv.FormatBool(m.Best), strconv.FormatBool(m.Fallback))
		r = r.hash(dataset.Bytes(m.Sparse))
		if p := m.Predictor; p != nil {
			r = r.texts("predictor").hash(dataset.Bytes(p.W)).nullable(p.Bias)
		}
		if s := m.Standard; s != nil {
			r = r.texts("standard").hash(dataset.Bytes(s.Mean)).hash(dataset.Bytes(s.Scale)).nullable(s.Limit)
		}
		if c := m.Calibration; c != nil {
			r = r.texts("calibration").nullable(c.Slope, c.Intercept)
		}
		if e := m.Evaluation; e != nil {
			r = r.texts(string(e.On)).ints(e.Rows, e.Majority).nullable(e.SquaredWeights, e.AUC, e.LogLoss)
			for _, cell := range e.Confusion {
				r = r.ints(cell.True, cell.Predicted, int64(math.Float64bits(cell.Weight)))
			}
		}
		if p := m.Profile; p != nil {
			r = r.texts("profile").ints(p.Rows)
			for _, missing := range p.Missing {
				r = r.texts(missing.Column).ints(missing.Rows)
			}
			for _, l := range p.Leaks {
				r = r.texts(string(l.Kind), l.Column, l.Rule).ints(l.Class, l.Rows, l.Hits, l.OtherRows, l.OtherHits, l.Alike)
			}
		}
	}
	if version >= 3 {
		r = r.nullable(m.BiasShift).hash(dataset.Bytes(m.Knots))
		for _, effect := range m.Effects {
			r = r.nullable(effect.Mean, effect.Deviation)
		}
		if e := m.Evaluation; e != nil {
			r = r.nullable(e.AveragePrecision)
		}
		if p := m.Profile; p != nil {
			r = r.hash(dataset.Bytes(p.Sample)).hash(dataset.Bytes(p.Centre)).hash(dataset.Bytes(p.Deviation))
			r = r.hash(dataset.Bytes(p.Low)).hash(dataset.Bytes(p.High)).hash(dataset.Bytes(p.Spread)).hash(dataset.Bytes(p.Dispersion))
		}
		if s := m.Stale; s != nil {
			r = r.texts(s.Reason).ints(s.Runs, s.Generation)
		}
	}
	return xxh3.Hash(r)
}

// checksumBuffer is the input of a checksum. Each method appends to it.
type checksumBuffer []byte

func (r checksumBuffer) ints(values ...int64) checksumBuffer {
	r = binary.AppendUvarint(r, uint64(len(values)))
	for _, value := range values {
		r = binary.AppendVarint(r, value)
	}
	return r
}

func (r checksumBuffer) texts(values ...string) checksumBuffer {
	for _, value := range values {
		r = append(binary.AppendUvarint(r, uint64(len(value))), value...)
	}
	return r
}

func (r checksumBuffer) values(values ...dataset.Value) checksumBuffer {
	for _, value := range values {
		r = r.texts(strconv.FormatBool(value.Null))
		if !value.Null {
			r = r.texts(value.Text)
		}
	}
	return r
}

func (r checksumBuffer) hash(data []byte) checksumBuffer {
	return binary.LittleEndian.AppendUint64(r, xxh3.Hash(data))
}

// nullable appends floats that may be NaN. NaN is stored as null, so its payload must not count.
func (r checksumBuffer) nullable(values ...float64) checksumBuffer {
	for i, x := range values {
		if math.IsNaN(x) {
			values[i] = math.NaN()
		}
	}
	return r.hash(dataset.Bytes(values))
}
