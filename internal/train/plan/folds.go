package plan

import (
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
)

// Partition gives the fold of each training row.
type Partition struct {
	fold  []uint8 // by row
	count int
}

// Divide sorts some training rows into their folds.
func (p Partition) Divide(rows []int32) [][]int32 {
	byFold := make([][]int32, p.count)
	for _, row := range rows {
		byFold[p.fold[row]] = append(byFold[p.fold[row]], row)
	}
	return byFold
}

// Is reports whether two targets share one partition.
func (p Partition) Is(other Partition) bool {
	return unsafe.SliceData(p.fold) == unsafe.SliceData(other.fold)
}

// hashFolds gives each training row the fold of its hash.
func (s *Split) hashFolds(from dataset.Allocator, rows, folds int, hashes []uint64) (err error) {
	if s.hashes, err = dataset.Make[uint32](from, rows); err != nil {
		return err
	}
	if s.folds.fold, err = dataset.Zeros[uint8](from, rows); err != nil {
		return err
	}
	s.folds.count = folds
	for i, row := range s.Training {
		s.hashes[row], s.folds.fold[row] = uint32(hashes[i]), uint8(hashes[i]%uint64(folds))
	}
	return nil
}

// Stratifies reports whether each fold keeps the classes' shares. Within groups that would tell a fold's models its own
// rows' share, and metrics over all the groups would show skill where there is none.
func (p *Plan) Stratifies() bool { return p.Version > 2 && !p.Grouped() }

// Hashes spread a class evenly enough if it has this many rows for each fold.
const evenClassRows = 100

// stratified returns folds in which the rows of each small class are dealt out in turn, the smallest class first.
// Rows with equal hashes stay together.
func (s *Split) stratified(from dataset.Allocator, labels []uint16, classes int) (Partition, error) {
	counts := make([]uint64, classes)
	for _, row := range s.Training {
		counts[labels[row]]++
	}
	var keys []uint64
	for _, row := range s.Training {
		if count := counts[labels[row]]; count < evenClassRows*uint64(s.folds.count) {
			keys = append(keys, count<<48|uint64(labels[row])<<32|uint64(s.hashes[row]))
		}
	}
	if keys == nil {
		return s.folds, nil
	}
	slices.Sort(keys)
	dealt := make(map[uint32]uint8, len(keys))
	for _, key := range keys {
		if _, done := dealt[uint32(key)]; !done {
			dealt[uint32(key)] = uint8(len(dealt) % s.folds.count)
		}
	}
	fold, err := dataset.Clone(from, s.folds.fold)
	if err != nil {
		return Partition{}, err
	}
	for _, row := range s.Training {
		if at, found := dealt[s.hashes[row]]; found {
			fold[row] = at
		}
	}
	return Partition{fold, s.folds.count}, nil
}
