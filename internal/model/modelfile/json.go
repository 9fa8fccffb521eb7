package modelfile

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"

	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
)

// JSON yields each row as an object with the columns of a models file, in their order. An
// infinite number is the string "+Inf" or "-Inf", since JSON has no other way to hold it.
func JSON(f *model.Footer, all []Row) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		t := newTable(f)
		for some := range slices.Chunk(all, batchRows(f)) {
			rows := tablefile.NewColumn(t.Type)
			tablefile.AddRecords(rows, t.fields, some)
			batch := rows.Batch(t.schema)
			for i := range some {
				object := []byte{'{'}
				for k, column := range batch.Columns() {
					value, err := json.Marshal(column.GetOneForMarshal(i))
					if err != nil {
						yield(nil, err)
						return
					}
					object = append(strconv.AppendQuote(object, t.fields[k].Name), ':')
					object = append(append(object, value...), ',')
				}
				object[len(object)-1] = '}'
				if !yield(object, nil) {
					return
				}
			}
		}
	}
}
