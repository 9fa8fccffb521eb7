package model

import (
	"fmt"

	"plabatch/internal/feature"
)

// DrawUnits gives a new run its units, if its basis has any.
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

// checkUnitsSize refuses input that is too wide for units.
func (f *Footer) checkUnitsSize() error {
	switch width := f.Width(); {
	case f.Settings.Basis != feature.ReLU:
		return nil
	case width > feature.MaxUnitFeatures:
		return fmt.Errorf("--basis relu makes every feature dense, and takes at most %d, but there are %d: "+
			"use --exclude on the columns with many values, or --basis linear", feature.MaxUnitFeatures, width)
	case width*f.Settings.Units > feature.MaxUnitWeights:
		return fmt.Errorf("--basis relu takes at most %d units on %d features: use fewer --units or --features", feature.MaxUnitWeights/width, width)
	}
	return nil
}
