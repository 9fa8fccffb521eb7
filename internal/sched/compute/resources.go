// Package compute holds what every stage of a run shares: workers, memory, the kernel and counts of progress.
package compute

import (
	"plabatch/internal/kernel"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
)

// Resources are what a run may use. They never change a result.
type Resources struct {
	Pool     *work.Pool
	Memory   *arena.Memory
	Kernel   kernel.Name
	Progress *Progress
}
