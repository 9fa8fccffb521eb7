package model

import (
	"fmt"

	"plabatch/internal/dataset"
	"plabatch/internal/relu"
)

// DrawUnits gives a new run its units, if its basis has any.
func (f *Footer) DrawUnits() error {
	if f.Settings.Basis != dataset.ReLU {
		return nil
	}
	if err := f.CheckSize(); err != nil {
		return err
	}
	f.Units = relu.Draw(f.Columns.Features, f.Settings.Units)
	return nil
}

// checkUnitsSize refuses input that is too wide for units.
func (f *Footer) checkUnitsSize() error {
	switch width := f.Width(); {
	case f.Settings.Basis != dataset.ReLU:
		return nil
	case width > relu.MaxFeatures:
		return fmt.Errorf("--basis relu makes every feature dense, and takes at most %d, but there are %d: "+
			"use --exclude on the columns with many values, or --basis linear", relu.MaxFeatures, width)
	case width*f.Settings.Units > relu.MaxWeights:
		return fmt.Errorf("--basis relu takes at most %d units on %d features: use fewer --units or --features", relu.MaxWeights/width, width)
	}
	return nil
}
