package feature

import (
	"errors"
	"slices"
	"strconv"
	"sync"

	"plabatch/internal/numeric/linalg"
)

// Units are Rosenblatt's random association units, the terms of --basis relu.
//
// A row's features are standardised and rounded to whole numbers z, and a unit is max(0, a·z + c)·UnitStep
// with whole a and c. Every partial sum is a whole number that a float32 holds, so a product in any
// order, on any CPU, gives the same bits.

const (
	// DefaultUnits is the number of units without --units.
	DefaultUnits = 1024
	// MaxUnitFeatures leaves each feature enough of the whole numbers that a float32 holds.
	MaxUnitFeatures = 4096
	// MaxUnitWeights limits features times units, which the footer of a models file holds.
	MaxUnitWeights = 1 << 23
	// UnitStep takes a unit's sum to about the size of a standardised feature.
	UnitStep = 1.0 / 2048

	maxWeight = 7
	// The products of a unit together, and its offset, are each at most halfExact in size.
	halfExact = 1 << 23
)

// Units are the units of a run, which all its classifiers share. They are part of the models file's format.
type Units struct {
	// Weights has a row of signed bytes for each feature, with an entry for each unit.
	Weights []byte  `json:"weights"`
	Offsets []int32 `json:"offsets"`

	once   sync.Once
	panels []float32
}

// UnitNames returns the names of count units.
func UnitNames(count int) []string {
	names := make([]string, count)
	for k := range names {
		names[k] = "relu#" + strconv.Itoa(k)
	}
	return names
}

// Features returns the number of features that the units read.
func (u *Units) Features() int { return len(u.Weights) / len(u.Offsets) }

// Check refuses units from a file that have another shape, or whose sums might not be exact.
func (u *Units) Check(features, count int) error {
	switch {
	case u == nil && count == 0:
		return nil
	case u == nil || count == 0 || len(u.Offsets) != count || len(u.Weights) != features*count:
		return errors.New("its units do not fit its features and settings")
	case slices.ContainsFunc(u.Weights, func(a byte) bool { return int8(a) < -maxWeight || int8(a) > maxWeight }),
		slices.ContainsFunc(u.Offsets, func(c int32) bool { return c < -halfExact || c > halfExact }):
		return errors.New("a unit has a weight that is too large")
	}
	return nil
}

// panelColumns is how many units' weights lie together, so that they stay in the cache for a block of rows.
const panelColumns = 64

// packed returns the weights times UnitStep in panels, each with a row for every feature and then one of offsets.
func (u *Units) packed() []float32 {
	u.once.Do(func() {
		count, depth := len(u.Offsets), u.Features()+1
		u.panels = linalg.Zeroed(u.panels, (count+panelColumns-1)/panelColumns*panelColumns*depth)
		for k, offset := range u.Offsets {
			column := u.panels[k/panelColumns*panelColumns*depth+k%panelColumns:]
			for j := range depth - 1 {
				column[j*panelColumns] = float32(int8(u.Weights[j*count+k])) * UnitStep
			}
			column[(depth-1)*panelColumns] = float32(offset) * UnitStep
		}
	})
	return u.panels
}
