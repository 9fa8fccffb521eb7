package ingest

import (
	"fmt"
	"strings"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
)

// timeReader reads a column of dates, times or ISO 8601 text.
type timeReader struct {
	feature.ValueReader
	chunk *chunk
	zone  *time.Location
	naive bool  // training had no zone, so an offset cannot be compared
	row   int64 // the next, in the file
}

// Times implements feature.Chunk.
func (c *chunk) Times(trained scalar.Type) (feature.TimeReader, error) {
	zone := trained.Zone
	if t := c.stored.Type; t.Kind != scalar.Text && t.Zone == "" { // it is a clock's reading already
		zone = ""
	}
	location, err := loadZone(zone)
	if err != nil {
		return nil, inColumn(c.name, err)
	}
	values, err := c.Values()
	return &timeReader{values, c, location, feature.IsTemporal(trained) && trained.Zone == "", c.First}, err
}

func (r *timeReader) Read(n int, selected dataset.Mask, visit func(at time.Time, present bool)) error {
	first, stored := r.row, r.Type()
	absent := func() error { r.row++; visit(time.Time{}, false); return nil }
	return r.ValueReader.Read(n, func(v *scalar.Values, from, to int) error {
		for i := from; i < to; i++ {
			var at time.Time
			present := selected.Has(int(r.row-first)) && stored.Kind != scalar.Null
			if present && feature.IsTemporal(stored) {
				at = stored.TimeOf(v.At(i))
				present = r.chunk.null == nil || !r.chunk.null.instants[at.Unix()]
			} else if present {
				text := strings.TrimSpace(string(stored.AppendText(nil, v, i, stored)))
				if at, present = parseInstant(text, r.zone); !present && text != "" && !r.chunk.IsNull([]byte(text)) {
					return inCell(r.row, r.chunk.name, fmt.Errorf("%q is not a date such as 2024-12-31; if it means none, give it to --null", finding.Shortened(text)))
				} else if present && r.naive && strings.ContainsAny(text[len(time.DateOnly):], "Z+-") {
					return inCell(r.row, r.chunk.name, fmt.Errorf("%q has a time zone, but the models were trained on times without one", text))
				}
			}
			r.row++
			visit(at.In(r.zone), present)
		}
		return nil
	}, absent)
}
