package report

import (
	"cmp"
	"slices"

	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// kindNames are the names under which the page has its words for each kind of concern.
var kindNames = [...]string{metrics.Failed: "failed", metrics.Leak: "leak", metrics.AtBaseline: "baseline", metrics.LostClass: "lost-class"}

// tally is the number of models with a verdict, or of classifiers with a kind of concern.
type tally struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (r *Report) count(all []*classifier) {
	page := &r.content
	page.Total = len(all)
	for _, name := range kindNames {
		page.Concerns = append(page.Concerns, tally{Name: name})
	}
	for _, verdict := range model.Verdicts {
		page.Verdicts = append(page.Verdicts, tally{Name: string(verdict)})
	}
	for _, c := range all {
		page.Attention += min(len(c.Concerns), 1)
		for kind, name := range kindNames {
			if slices.ContainsFunc(c.Concerns, func(each concern) bool { return each.Kind == name }) {
				page.Concerns[kind].Count++
			}
		}
		for i, count := range c.Verdicts {
			page.Verdicts[i].Count += count
		}
	}
}

// byConcern puts the gravest concern first, and then the least accurate classifier.
func byConcern(a, b *classifier) int {
	return cmp.Or(cmp.Compare(b.severity, a.severity), byErrors(a, b))
}

func byErrors(a, b *classifier) int {
	return cmp.Or(cmp.Compare(b.errorShare, a.errorShare), a.index-b.index)
}

// byPriority returns up to limit classifiers, in the order in which they get room on the page. Each kind of concern
// has a queue, as have the fallbacks and the least accurate, and the queues take turns. So thousands of
// classifiers with one concern cannot crowd out the few with another.
func byPriority(all []*classifier, limit int) (order []*classifier) {
	queues := make([][]*classifier, len(kindNames)+1)
	for _, c := range slices.SortedFunc(slices.Values(all), byConcern) {
		if c.Fallback {
			queues[len(kindNames)] = append(queues[len(kindNames)], c)
		} else if len(c.Concerns) > 0 {
			kind := slices.Index(kindNames[:], c.Concerns[0].Kind)
			queues[kind] = append(queues[kind], c)
		}
	}
	taken := make([]bool, len(all))
	for _, c := range interleave(append(queues, slices.SortedFunc(slices.Values(all), byErrors))) {
		if !taken[c.index] && len(order) < limit {
			order, taken[c.index] = append(order, c), true
		}
	}
	return order
}

// modelsInTurn returns the listed models that have a boundary: each classifier's first, then each one's second.
func modelsInTurn(classifiers []*classifier) []*modelEntry {
	var queues [][]*modelEntry
	for _, c := range classifiers {
		if c.Body != nil {
			queues = append(queues, slices.DeleteFunc(slices.Clone(c.Body.Models), func(m *modelEntry) bool { return !m.source.HasBoundary() }))
		}
	}
	return interleave(queues)
}

// interleave returns the first of each queue, then the second of each, and so on. It uses up queues.
func interleave[T any](queues [][]T) (order []T) {
	for turn := 0; len(queues) > 0; turn++ {
		queues = slices.DeleteFunc(queues, func(queue []T) bool { return turn >= len(queue) })
		for _, queue := range queues {
			order = append(order, queue[turn])
		}
	}
	return order
}
