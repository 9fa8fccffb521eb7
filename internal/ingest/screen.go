package ingest

import (
	"context"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// screenFirstRows shows the first rows of the first file to the kinds that want them, and leaves out what they rule out.
func (in *Input) screenFirstRows(ctx context.Context, pool *work.Pool) error {
	var columns []*feature.Column
	for i := range in.Columns.Features {
		if _, ok := in.Columns.Features[i].Encoder().(feature.Screener); ok {
			columns = append(columns, &in.Columns.Features[i])
		}
	}
	if len(columns) == 0 {
		return nil
	}
	usable, reasons := in.usable(), make([]*feature.Ignored, len(columns))
	e, err := in.extentOf(ctx, pool, dataset.Heap{}, usable[:1])
	if err == nil {
		err = eachSpan(ctx, pool, e.spans[:1], len(columns), func(s span, file *openFile, i int) (err error) {
			p := s.part(file.reader(), 0)
			reasons[i], err = columns[i].Encoder().(feature.Screener).Screen(ctx, p.chunk(columns[i].Name), min(entryRows, p.Rows), e.selected, in.Rows())
			return err
		})
	}
	if err == nil {
		in.leaveOut(reasons)
	}
	return in.tolerate(usable[0], err)
}

// leaveOut ignores the feature columns that some reasons name. A reason may be nil.
func (in *Input) leaveOut(reasons []*feature.Ignored) {
	byName := map[string]*feature.Ignored{}
	for _, reason := range reasons {
		if reason != nil {
			byName[reason.Name] = reason
		}
	}
	in.Columns.LeaveOut(func(c *feature.Column) *feature.Ignored {
		reason := byName[c.Name]
		if reason != nil && reason.Suits != "" {
			in.setAside = append(in.setAside, feature.Column{Name: c.Name, Type: c.Type, Categorical: true, Form: reason.Suits, Automatic: c.Automatic})
		}
		return reason
	})
}

// restoreSetAside makes features again of the columns that were set aside and that the user named, and of free text if
// there is no other feature. It reports whether there were any.
func (in *Input) restoreSetAside() bool {
	c := &in.Columns
	before := len(c.Features)
	alone := before == 0 && !slices.ContainsFunc(in.setAside, func(column feature.Column) bool { return !column.Automatic })
	in.setAside = slices.DeleteFunc(in.setAside, func(column feature.Column) bool {
		wanted := !column.Automatic || alone && column.Traits().Tokens
		if wanted {
			c.Features = append(c.Features, column)
			c.Ignored = slices.DeleteFunc(c.Ignored, func(ignored feature.Ignored) bool { return ignored.Name == column.Name })
		}
		return wanted
	})
	return len(c.Features) > before
}

// pairing tests whether a category's values and a label's classes partition the rows in the same way.
type pairing struct {
	mu        sync.Mutex
	classOf   []uint16 // for each level and then for null: its one class so far, or dataset.NoClass
	mixed     bool     // some level has two classes
	nullMixed bool
}

func (p *pairing) add(levels []uint32, classes []uint16, selected dataset.Mask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	null := uint32(len(p.classOf) - 1)
	for i := 0; i < len(classes) && !p.mixed; i++ {
		if level, class := min(levels[i], null), classes[i]; class != dataset.NoClass && selected.Has(i) {
			if known := p.classOf[level]; known != dataset.NoClass && known != class {
				p.mixed, p.nullMixed = level != null, p.nullMixed || level == null
			}
			p.classOf[level] = class
		}
	}
}

func (p *pairing) isMixed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mixed
}

// isOneToOne ignores null, unless the column has only one level.
func (p *pairing) isOneToOne() bool {
	null := len(p.classOf) - 1
	classes := slices.DeleteFunc(slices.Clone(p.classOf[:null]), func(class uint16) bool { return class == dataset.NoClass })
	if len(classes) == 1 && !p.nullMixed && p.classOf[null] != dataset.NoClass {
		classes = append(classes, p.classOf[null])
	}
	slices.Sort(classes)
	return !p.mixed && len(classes) > 1 && len(slices.Compact(classes)) == len(classes)
}

// copiedLabel returns the first label that a category is only another name for, or nil.
func (in *Input) copiedLabel(ctx context.Context, pool *work.Pool, column *feature.Column) (*feature.Column, error) {
	for i := range in.Columns.Labels {
		label := &in.Columns.Labels[i]
		// One more value may stand for the rows that have no label.
		if label.IsListElement() || len(column.Values) > len(label.Values)+1 {
			continue
		}
		p := pairing{classOf: slices.Repeat([]uint16{dataset.NoClass}, len(column.Values)+1)}
		if in.cachedLabels[i] != nil {
			p.add(in.cachedEntries[column.Name].codes, in.cachedLabels[i], in.pooled.selected)
		} else if err := in.readPairs(ctx, pool, &p, column, label); err != nil {
			return nil, err
		}
		if p.isOneToOne() {
			return label, nil
		}
	}
	return nil, nil
}

func (in *Input) readPairs(ctx context.Context, pool *work.Pool, p *pairing, column, label *feature.Column) error {
	levels, classes := feature.FixedVocabulary(column, feature.OfLevels), feature.FixedVocabulary(label, feature.OfClasses)
	return in.eachExtent(ctx, pool, func(ctx context.Context, pool *work.Pool, e extent) error {
		if p.isMixed() {
			return nil
		}
		levelOf, classOf := make([]uint32, e.positions), make([]uint16, e.positions)
		err := runTasks(ctx, pool, e.spans, codesTask(levels, e.selected, levelOf), codesTask(classes, e.selected, classOf))
		if err == nil {
			p.add(levelOf, classOf, e.selected)
		}
		return err
	})
}
