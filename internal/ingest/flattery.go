package ingest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

var subjectName = regexp.MustCompile(` (` + entityWords + `|subject|participant|person|speaker|device|session|household) $`)

// noteFlattery warns of columns which show that rows split at random are not independent. It reads the first rows.
func (in *Input) noteFlattery(ctx context.Context) error {
	const maxRows, maxTried = 1 << 16, 32
	c, s := &in.Columns, in.usable()[0]
	candidates, tried := slices.Clone(c.Ignored), 0
	for _, column := range c.Features {
		if column.Traits().IsOneHot() {
			candidates = append(candidates, feature.Ignored{Name: column.Name})
		}
	}
	return s.read(ctx, func(file *openFile) error {
		firstRows := func(t task) {
			for p := range s.whole().parts(file) {
				// A column that has no role cannot fail the run.
				if p.to = min(p.to, maxRows-int(p.First)); p.to <= 0 || p.run(ctx, t) != nil {
					break
				}
			}
			tried++
		}
		wantsID, wantsTime := c.ID == nil, len(c.HoldoutWhere) == 0
		for _, column := range candidates {
			found := s.matches(column.Name)
			if tried == maxTried || len(found) != 1 || s.field(found[0]).Shape != columnar.Scalar || s.field(found[0]).Unreadable != "" {
				continue
			}
			t, words := s.field(found[0]).Type, wordsOf(column.Name)
			if isTime := t.Kind == scalar.Date || t.Kind == scalar.Timestamp || column.Suits == feature.Calendar; isTime && wantsTime && isInOrder(column.Name, firstRows) {
				wantsTime = false
				in.Warnings = append(in.Warnings, fmt.Sprintf("the rows are in order of %q, and a random split tests on the neighbours of training rows, "+
					"which flatters a forecast: hold out the latest with --holdout-where '%[1]s >= DATE'", column.Name))
			} else if !isTime && wantsID && (column.Subject || idName.MatchString(words) || subjectName.MatchString(words)) && repeats(column.Name, t, firstRows) {
				wantsID = false
				in.Warnings = append(in.Warnings, fmt.Sprintf("%q repeats; if it names a subject, a random split tests on subjects that training has seen, "+
					"which flatters the metrics: keep each one's rows together with --id", column.Name))
			}
		}
		return context.Cause(ctx)
	})
}

// isInOrder reports whether a column of times nearly always moves one way. It may start again for each group.
func isInOrder(name string, run func(task)) bool {
	var last time.Time
	var steps [3]int // back, none and forward
	run(task{step: entryRows, open: func(p part) (decoder, error) {
		r, err := p.chunk(name).Times(scalar.String)
		return decoder{func(_, n int) error {
			return r.Read(n, nil, func(at time.Time, present bool) {
				if present {
					steps[1+at.Compare(last)]++
					last = at
				}
			})
		}, func() { r.Close() }}, err
	}})
	return max(steps[0], steps[2]) >= 5+9*min(steps[0], steps[2])
}

// repeats reports whether a column has many values, and a tenth of its rows repeat one.
func repeats(name string, t scalar.Type, run func(task)) bool {
	values, rows := feature.NewVocabulary(&feature.Column{Name: name, Type: t.String()}, feature.OfLevels, maxRows), 0
	run(codesOf(values).task(nil, entryRows, func(_ int, e *feature.Entries) error {
		rows += len(slices.DeleteFunc(e.Codes, func(code uint32) bool { return code == feature.NullCode }))
		return nil
	}))
	return values.Len() >= feature.FewLevels && 10*values.Len() <= 9*rows
}
