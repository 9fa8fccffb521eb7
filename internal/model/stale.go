package model

import (
	"errors"
	"reflect"
	"slices"

	"plabatch/internal/feature"
)

// Stale says why a classifier was kept from an earlier run, and for how many runs in a row.
type Stale struct {
	Reason string
	Runs   int64
	// Footer is that run's, and one of the file's Earlier. It is nil if the file's own describes the classifier as well.
	Footer *Footer
}

// Of returns the footer that describes a classifier's features and models. Its labels and keys are always those of f.
func (f *Footer) Of(c *Classifier) *Footer {
	if c.Stale != nil && c.Stale.Footer != nil {
		return c.Stale.Footer
	}
	return f
}

// Generation returns the index of Of among Generations.
func (f *Footer) Generation(c *Classifier) int { return 1 + slices.Index(f.Earlier, f.Of(c)) }

// Generations returns f and then its Earlier.
func (f *Footer) Generations() []*Footer { return append([]*Footer{f}, f.Earlier...) }

// CanKeep returns an error unless the classifiers of an earlier run can predict beside this one's.
func (f *Footer) CanKeep(earlier *Footer) error {
	same := func(a, b []feature.Column) bool {
		return slices.EqualFunc(a, b, func(x, y feature.Column) bool {
			return x.Name == y.Name && x.Type == y.Type && slices.Equal(x.Values, y.Values)
		})
	}
	now, before := &f.Settings, &earlier.Settings
	switch {
	case !same(f.Columns.Labels, earlier.Columns.Labels):
		return errors.New("the labels or their classes have changed")
	case !same(f.Columns.By, earlier.Columns.By) || now.PerFile != before.PerFile:
		return errors.New("the --by columns or their types have changed")
	case !slices.Equal(f.Columns.Null, earlier.Columns.Null):
		return errors.New("--null has changed")
	case now.Basis != before.Basis || (now.Folds > 0) != (before.Folds > 0) || f.On() != earlier.On() || !reflect.DeepEqual(now.Positive, before.Positive):
		return errors.New("--basis, --folds, --holdout or --positive has changed")
	}
	return nil
}

// AddStale returns a copy of another file's classifier that is ready to join this one, as stale. It adds the footer that
// describes it to Earlier, unless an equal one is there.
func (f *Footer) AddStale(from *Footer, c *Classifier, reason string, runs int64) *Classifier {
	own, kept := from.Of(c), *c
	at, known := f.adopted[own]
	if !known {
		at = slices.IndexFunc(f.Generations(), func(g *Footer) bool {
			return g.Version == own.Version && reflect.DeepEqual(g.Settings, own.Settings) && reflect.DeepEqual(g.Columns.Features, own.Columns.Features)
		})
		if at < 0 {
			at = len(f.Earlier) + 1
			f.Earlier = append(f.Earlier, &Footer{Version: own.Version, Settings: own.Settings, Columns: own.Columns, Units: own.Units})
		}
		if f.adopted == nil {
			f.adopted = map[*Footer]int{}
		}
		f.adopted[own] = at
	}
	if kept.Stale = (&Stale{Reason: reason, Runs: runs}); at > 0 {
		kept.Stale.Footer = f.Earlier[at-1]
	}
	return &kept
}
