package gate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/model"
)

// census describes some rows of one label. Its classes are those of its own run, and its columns and features today's.
type census struct {
	rows      float64   // that are trained on or held out
	classRows []float64 // training rows
	rest      float64   // of the classes that no model names
	columns   []presence
	features  []moments // the dense ones
	levels    []moments // by column, with only the Dispersion of one that is no measurement
}

// presence counts the rows in which a column has a value, and those in which it has none.
type presence struct{ valued, missing float64 }

// moments describes a feature's training values. Those of several groups are pooled.
type moments struct {
	count, mean, deviation float64
	// spread is a geometric mean of the groups' that are not zero, which have spreadCount of the values.
	spread, spreadCount float64
}

func (m *moments) add(other moments) {
	if count := m.count + other.count; other.count > 0 {
		share, shift := other.count/count, other.mean-m.mean
		own, added := m.deviation*m.deviation, other.deviation*other.deviation
		m.count, m.mean, m.deviation = count, m.mean+share*shift, math.Sqrt((1-share)*(own+share*shift*shift)+share*added)
	}
	if m.spreadCount += other.spreadCount; m.spread == 0 {
		m.spread = other.spread
	} else if other.spreadCount > 0 {
		m.spread *= math.Exp(math.Log(other.spread/m.spread) * other.spreadCount / m.spreadCount)
	}
}

// plus adds another census to c. Either may be nil.
func (c *census) plus(other *census) *census {
	switch {
	case other == nil:
		return c
	case c == nil:
		return &census{other.rows, slices.Clone(other.classRows), other.rest, slices.Clone(other.columns), slices.Clone(other.features), slices.Clone(other.levels)}
	}
	c.rows, c.rest = c.rows+other.rows, c.rest+other.rest
	floats.Add(c.classRows, other.classRows)
	for i, column := range other.columns {
		c.columns[i] = presence{c.columns[i].valued + column.valued, c.columns[i].missing + column.missing}
		c.levels[i].add(other.levels[i])
	}
	for j := range other.features {
		c.features[j].add(other.features[j])
	}
	return c
}

// counter takes the census of classifiers of any run.
type counter struct {
	today   *model.Footer
	layouts map[*model.Footer]*layout
}

// layout locates a run's feature columns among today's.
type layout struct {
	columns map[string]int
	// features has, for each dense feature that is a measurement in both runs, today's index and column, or else -1.
	features [][2]int
	levels   []int // today's index of each column that has a Dispersion, or -1
	width    int   // today's
}

func (c *counter) layoutOf(f *model.Footer) *layout {
	if l := c.layouts[f]; l != nil {
		return l
	}
	today, l := map[string][2]int{}, &layout{columns: map[string]int{}, width: c.today.Width()}
	for i, column := range c.today.Columns.Spans {
		today[column.Name] = [2]int{column.From, i}
	}
	for _, column := range f.Columns.Features {
		at, found := today[column.Name]
		if found {
			l.columns[column.Name] = at[1]
		}
		other := &c.today.Columns.Features[at[1]]
		if column.Traits().KeepsZeros {
			if l.levels = append(l.levels, -1); found && other.Traits().KeepsZeros {
				l.levels[len(l.levels)-1] = at[1]
			}
		}
		for j := 0; j < column.Width() && !column.Sparse; j++ {
			if l.features = append(l.features, [2]int{at[0] + j, at[1]}); !found || !column.IsMeasurement() || !other.IsMeasurement() || column.Length != other.Length {
				l.features[len(l.features)-1][0] = -1
			}
		}
	}
	if c.layouts == nil {
		c.layouts = map[*model.Footer]*layout{}
	}
	c.layouts[f] = l
	return l
}

// count returns what a classifier says of its rows. Earlier formats and split shards say less.
func (c *counter) count(f *model.Footer, classifier *model.Classifier, dropped int64) *census {
	l, profile := c.layoutOf(f.Of(classifier)), classifier.Profile
	counts, rest := f.ClassRows(classifier)
	all := &census{classRows: make([]float64, len(counts)), rest: float64(rest), columns: make([]presence, len(c.today.Columns.Features))}
	for class, count := range counts {
		all.classRows[class] = float64(count)
	}
	training := floats.Sum(all.classRows) + all.rest
	if all.features, all.levels = make([]moments, l.width), make([]moments, len(all.columns)); profile == nil {
		all.rows = training
		return all
	}
	rows := float64(profile.Rows)
	all.rows = rows - float64(dropped)
	for i, dispersion := range profile.Dispersion {
		if column := l.levels[i]; column >= 0 {
			all.levels[column] = moments{count: training, deviation: dispersion}
		}
	}
	for _, column := range l.columns {
		all.columns[column].valued = rows
	}
	for _, missing := range profile.Missing {
		if column, found := l.columns[missing.Column]; found {
			all.columns[column] = presence{rows - float64(missing.Rows), float64(missing.Rows)}
		}
	}
	for j, mean := range profile.Centre {
		if at := l.features[j]; at[0] >= 0 {
			m := moments{count: training * all.columns[at[1]].valued / rows, mean: mean, deviation: profile.Deviation[j], spread: profile.Spread[j]}
			if m.spread > 0 {
				m.spreadCount = m.count
			}
			all.features[at[0]] = m
		}
	}
	return all
}

// Previous is what is known of the models being replaced.
type Previous struct {
	// File has no classifiers if they were too many to keep and no gate needs them.
	*model.File
	counter counter
	// groups has the classifiers by name. Those with too few rows to fail a gate are summed by label in others.
	groups map[string]previousGroup
	others []*census
}

type previousGroup struct {
	census *census // nil for a small one
	model.Group
	label int
	rows  float64
}

// minGroupRows is fewer rows than any standing gate can tell from chance.
const minGroupRows = 16

// NewPrevious returns an empty account of an earlier run, for today's.
func NewPrevious(earlier, today *model.Footer) *Previous {
	return &Previous{
		File: &model.File{Footer: earlier}, counter: counter{today: today},
		groups: map[string]previousGroup{}, others: make([]*census, len(earlier.Columns.Labels)),
	}
}

// Count takes the census of one of its classifiers. If the classifier is kept in memory, even a small one is named.
func (p *Previous) Count(c *model.Classifier, kept bool) {
	counted := p.counter.count(p.Footer, c, c.Models[0].Dropped)
	group := previousGroup{counted, c.Group, c.Label, counted.rows}
	if !p.Grouped() || counted.rows < minGroupRows {
		if group.census = nil; !c.Fallback {
			p.others[c.Label] = p.others[c.Label].plus(counted)
		}
	}
	if p.Grouped() && (kept || group.census != nil) {
		p.groups[c.Name] = group
	}
}

// Models returns the previous file, which is nil if p is.
func (p *Previous) Models() *model.File {
	if p == nil {
		return nil
	}
	return p.File
}
