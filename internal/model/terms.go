package model

import (
	"errors"
	"slices"
	"strconv"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
)

const (
	// MaxTerms limits the dense terms of φ.
	MaxTerms = 65_536
	// MaxNameBytes limits the total length of the dense terms' names, which every row of a models file repeats.
	MaxNameBytes = 32 << 20
	// maxVocabularyBytes limits the total length of the sparse features' names, which must fit in one Parquet page.
	maxVocabularyBytes = 1000 << 20
)

// Width returns the number of dense features before φ.
func (f *Footer) Width() int {
	dense, _ := f.Columns.Widths()
	return dense
}

// DenseFeatures returns the name of each dense feature.
func (f *Footer) DenseFeatures() []string { return new(f.denseColumns()).FeatureNames() }

// DenseTerms returns the name of each term of φ that every model has a weight for.
func (f *Footer) DenseTerms() (names []string) {
	if f.Settings.Basis != feature.Spline {
		return append(f.Settings.Basis.Names(f.DenseFeatures()), feature.UnitNames(f.Settings.Units)...)
	}
	starts := f.Columns.SplineStarts()
	for j, name := range f.DenseFeatures() {
		if starts[j+1]-starts[j] == 1 {
			names = append(names, name)
		}
		for k := 0; len(names) < starts[j+1]; k++ {
			names = append(names, name+"#"+strconv.Itoa(k))
		}
	}
	return names
}

// DenseWidth returns the number of DenseTerms.
func (f *Footer) DenseWidth() int {
	if f.Settings.Basis == feature.Spline {
		return f.Width() + (feature.Ramps-1)*f.Columns.RampedWidth()
	}
	return f.Settings.Basis.Size(f.Width()) + f.Settings.Units
}

func (f *Footer) denseColumns() feature.Columns {
	columns := f.Columns.Features
	if first := slices.IndexFunc(columns, func(c feature.Column) bool { return c.Sparse }); first >= 0 {
		columns = columns[:first]
	}
	return feature.Columns{Features: columns}
}

// Terms returns dim φ.
func (f *Footer) Terms() int {
	_, sparse := f.Columns.Widths()
	return f.DenseWidth() + sparse
}

// Expansion returns the run's basis expansion.
func (f *Footer) Expansion() feature.Expansion {
	if f.Settings.Basis == feature.Spline {
		return feature.Expansion{Starts: f.Columns.SplineStarts()}
	}
	return feature.Expansion{Products: f.Settings.Basis.Products(f.Width()), Units: f.Units}
}

// TermName names one of a model's weights, given the run's DenseTerms.
func (f *Footer) TermName(dense []string, m *Model, weight int) string {
	if weight < len(dense) {
		return dense[weight]
	}
	return f.Columns.FeatureName(f.Width() + int(m.Sparse[weight-len(dense)]))
}

// NameBytes returns an upper bound on the total length of DenseTerms, without building them.
func (f *Footer) NameBytes() int {
	total := nameBytes(f.denseColumns().Features)
	// Each feature is a factor equally often, and a term has at most three.
	if width := f.Width(); f.Settings.Basis.HasProducts() {
		total *= 3 * f.Settings.Basis.Size(width) / width
	} else if f.Settings.Basis == feature.Spline {
		total *= feature.Ramps
	}
	return total + f.Settings.Units*len("relu#1000")
}

func nameBytes(columns []feature.Column) (total int) {
	const punctuation = len(" is null*")
	for _, column := range columns {
		total += column.Width() * (len(column.Name) + punctuation)
		for _, level := range column.Values {
			total += len(level)
		}
	}
	return total
}

// CheckSize returns an error if φ has no terms, too many, or names that are too long.
func (f *Footer) CheckSize() error {
	width, sparse := f.Columns.Widths()
	afterDense := f.Columns.Features[len(f.denseColumns().Features):]
	misplaced := slices.ContainsFunc(afterDense, func(c feature.Column) bool { return !c.Sparse })
	switch {
	case width+sparse == 0:
		return errors.New("there are no features")
	case sparse > feature.MaxFeatures || misplaced || sparse > 0 && !f.Settings.Basis.IsAdditive():
		return errors.New("its sparse features are too many, come before dense ones, or have a basis")
	case width > MaxTerms || f.DenseWidth()-f.Settings.Units > MaxTerms:
		return finding.PastLimit.Errorf("--basis %s on %d features has more than the limit of %d terms: use --features or a smaller basis",
			f.Settings.Basis, width, MaxTerms)
	case f.NameBytes() > MaxNameBytes:
		return finding.PastLimit.Errorf("the names of the features take more than the limit of %d MiB: shorten them", MaxNameBytes>>20)
	case f.Version > 2 && nameBytes(afterDense) > maxVocabularyBytes:
		return finding.PastLimit.Errorf("the names of the sparse features take more than the limit of %d MiB: shorten the values, "+
			"or the names of their columns", maxVocabularyBytes>>20)
	case f.Settings.Basis == feature.ReLU && width > feature.MaxUnitFeatures:
		return finding.PastLimit.Errorf("--basis relu makes every feature dense, and takes at most %d, but there are %d: "+
			"use --exclude on the columns with many values, or --basis linear", feature.MaxUnitFeatures, width)
	case f.Settings.Basis == feature.ReLU && width*f.Settings.Units > feature.MaxUnitWeights:
		return finding.PastLimit.Errorf("--basis relu takes at most %d units on %d features: use fewer --units or --features", feature.MaxUnitWeights/width, width)
	}
	return nil
}

// DrawUnits draws the random ReLU units of a new run, if its basis has any.
func (f *Footer) DrawUnits() error {
	if f.Settings.Basis != feature.ReLU {
		return nil
	}
	if err := f.CheckSize(); err != nil {
		return err
	}
	f.Units = feature.DrawUnits(f.Columns.Features, f.Settings.Units)
	return nil
}
