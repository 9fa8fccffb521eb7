package sched

import (
	"sync/atomic"
	"time"
)

// Stage is a kind of work whose time is counted.
type Stage int

// The stages.
const (
	Reading Stage = iota
	Training
	Auditing
	Proving
	Evaluating
	Writing
	stageCount
)

// StageNames names each Stage.
var StageNames = [stageCount]string{"read", "train", "audit", "prove", "evaluate", "write"}

// Progress is what a run has done so far. It may be read while the run goes on.
type Progress struct {
	TotalRows, DoneRows atomic.Int64
	// InputRows meet --where, and FilteredRows do not.
	InputRows, FilteredRows atomic.Int64
	Visited                 atomic.Int64 // rows, once for each model and epoch
	Models                  atomic.Int64 // finished
	InSolver, Rounds        atomic.Int64

	times [stageCount]atomic.Int64
}

// Time returns the time spent in a stage. Work that runs side by side is added up.
func (p *Progress) Time(stage Stage) time.Duration { return time.Duration(p.times[stage].Load()) }

// Spent adds the time since a moment to a stage.
func (p *Progress) Spent(stage Stage, since time.Time) { p.times[stage].Add(int64(time.Since(since))) }
