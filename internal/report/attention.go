package report

import (
	"cmp"
	"slices"

	"plabatch/internal/model"
)

// concern is a reason to look at a model. The page has the words for each, under its name.
type concern struct {
	name    string
	applies func(*model.Model) bool
}

// concerns lists them, the gravest first.
var concerns = []concern{
	verdictConcern(model.Failed),
	{"leak", func(m *model.Model) bool { return m.HasBoundary() && m.SeparatingFeature != "" }},
	{"baseline", func(m *model.Model) bool {
		return m.Evaluation != nil && m.Evaluation.Accuracy() <= m.Evaluation.Baseline()
	}},
	{"few-rows", (*model.Model).Underdetermined},
	verdictConcern(model.LikelyNonSeparable),
	verdictConcern(model.NonSeparable),
}

func verdictConcern(verdict model.Verdict) concern {
	return concern{string(verdict), func(m *model.Model) bool { return m.Verdict == verdict }}
}

// candidate is a model with its claim to room on the page.
type candidate struct {
	*model.Model
	gravest int // index into concerns, or their number if none applies
	turn    int // how many earlier models have the same gravest concern
}

// byPriority puts the models that need attention first. The concerns take turns, so that
// thousands of models with one cannot crowd out the few with another.
func byPriority(models []*model.Model) []candidate {
	var needy, rest []candidate
	turns := make([]int, len(concerns))
	for _, m := range models {
		if i := slices.IndexFunc(concerns, func(c concern) bool { return c.applies(m) }); i >= 0 {
			needy = append(needy, candidate{m, i, turns[i]})
			turns[i]++
		} else {
			rest = append(rest, candidate{m, len(concerns), len(rest)})
		}
	}
	slices.SortFunc(needy, func(a, b candidate) int { return cmp.Or(a.turn-b.turn, a.gravest-b.gravest) })
	return append(needy, rest...)
}

// tally is the number of models with a verdict or a concern.
type tally struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (c concern) tally(models []*model.Model) tally {
	t := tally{Name: c.name}
	for _, m := range models {
		if c.applies(m) {
			t.Count++
		}
	}
	return t
}
