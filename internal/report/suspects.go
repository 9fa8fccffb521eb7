package report

import (
	"context"

	"plabatch/internal/diagnose/suspect"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/store"
)

const maxSuspects = 10 // of one classifier

// suspects are the rows of a classifier whose labels are most likely wrong. There may be none.
type suspects struct {
	Rows []suspectRow `json:"rows"`
}

type suspectRow struct {
	origin
	Given     string  `json:"given"`
	Predicted *string `json:"predicted"` // nil for the rest that one class was trained against
	Score     number  `json:"score"`
}

func addSuspects(ctx context.Context, res sched.Resources, models *model.File, files []store.File, bodies map[string]*body) error {
	ranking, err := suspect.Rank(ctx, res, models, files, suspect.Limits{PerClassifier: maxSuspects, Listed: true})
	if err != nil {
		return err
	}
	for _, b := range bodies {
		b.Suspects = &suspects{Rows: []suspectRow{}}
	}
	for _, row := range ranking.Rows {
		shown := suspectRow{origin: origin{clip(row.File), row.Row, clip(row.ID)}, Given: clip(row.Given), Score: share(row.Score)}
		if row.Predicted != nil {
			shown.Predicted = new(clip(*row.Predicted))
		}
		if b := bodies[row.Classifier]; b != nil {
			b.Suspects.Rows = append(b.Suspects.Rows, shown)
		}
	}
	return nil
}
