package modelfile

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// checksumField must come last, since it is checked against the fields that have been read. A model
// that was altered is written without one, so that copying it does not hide the fact.
func checksumField() field[model.Model] {
	text := textCodec[string](true)
	return field[model.Model]{
		arrow.Field{Name: "checksum", Type: text.kind, Nullable: true},
		func(b array.Builder, m *model.Model) {
			if m.Altered {
				b.AppendNull()
			} else {
				text.put(b, checksum(m))
			}
		},
		func(a arrow.Array, i int, m *model.Model) { m.Altered = text.get(a, i) != checksum(m) },
	}
}

// checksum covers all that a rerun could take over from the model.
func checksum(m *model.Model) string {
	var buffer [512]byte
	record := buffer[:0]
	ints := func(values ...int64) {
		record = binary.AppendUvarint(record, uint64(len(values)))
		for _, value := range values {
			record = binary.AppendVarint(record, value)
		}
	}
	texts := func(values ...string) {
		for _, value := range values {
			record = append(binary.AppendUvarint(record, uint64(len(value))), value...)
		}
	}
	figures := []float64{m.Eta, m.Margin, m.Bias, m.Loss, m.MinMargin, m.MarginBound}
	for i, x := range figures {
		if math.IsNaN(x) {
			figures[i] = math.NaN() // the file keeps no NaN's bits
		}
	}
	for _, floats := range [][]float64{figures, m.W, m.Fill} {
		record = binary.LittleEndian.AppendUint64(record, xxh3.Hash(dataset.Bytes(floats)))
	}
	ints(m.Seed, m.Rows, m.Positives, m.Dropped, m.Epochs, m.Updates, m.Errors, m.HoldoutRows, m.HoldoutErrors)
	ints(m.Mistakes...)
	ints(m.WitnessPlaces...)
	texts(m.Name, m.Label, m.Positive, m.Fingerprint, string(m.Stop), string(m.Source), string(m.Verdict), m.Message, m.SeparatingFeature)
	for _, value := range append([]dataset.Value{m.File, m.Negative}, m.Key...) {
		if texts(strconv.FormatBool(value.Null)); !value.Null {
			texts(value.Text)
		}
	}
	for _, row := range m.Witness {
		texts(row.File, row.ID)
		ints(row.Row)
	}
	return strconv.FormatUint(xxh3.Hash(record), 16)
}
