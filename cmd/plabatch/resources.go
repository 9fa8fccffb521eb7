package main

import (
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"

	"plabatch/internal/kernel"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
)

const (
	maxWorkers = 4096
	minMemory  = 16 << 20
	// minHeap is what the readers' and the writer's buffers need, whatever the budget.
	minHeap = 64 << 20
)

// resourceSettings are the flags that say what a command may use.
type resourceSettings struct {
	workers        *int
	memory, kernel string
}

func resourceFlags(flags flagSet) *resourceSettings {
	s := &resourceSettings{kernel: string(kernel.Auto)}
	s.workers = workersFlag(flags)
	flags.StringVar(&s.memory, "memory", "", "use this `SIZE` of memory, such as 2GiB, and spill the rest to TMPDIR (default: what is allowed)")
	return s
}

// open returns the resources. The caller closes their Memory.
func (s *resourceSettings) open() (res sched.Resources, err error) {
	name := kernel.Name(s.kernel)
	if name != kernel.Auto && !slices.Contains(kernel.Names, name) {
		return res, usagef("--kernel is %q, but must be auto or one of %s", name, kernel.Names)
	}
	if res.Kernel, err = kernel.Choose(name); err != nil {
		return res, err
	}
	if res.Pool, err = newPool(*s.workers); err != nil {
		return res, err
	}
	limit := arena.AllowedMemory()
	if s.memory != "" {
		if limit, err = parseSize(s.memory); err != nil {
			return res, err
		}
	}
	// The matrices get most of the budget, and the Go heap the rest.
	debug.SetMemoryLimit(max(limit/4, minHeap))
	res.Memory = arena.NewMemory(limit / 4 * 3)
	res.Progress = new(sched.Progress)
	return res, nil
}

func workersFlag(flags flagSet) *int {
	return flags.Int("workers", runtime.GOMAXPROCS(0), "how many CPUs to use")
}

func newPool(workers int) (*work.Pool, error) {
	if workers < 1 || workers > maxWorkers {
		return nil, usagef("--workers must be from 1 to %d", maxWorkers)
	}
	return work.NewPool(workers), nil
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < minMemory || size > 1<<60 {
		return 0, usagef("--memory is %q, but must be a size of at least %s, such as 2GiB", text, humanize.IBytes(minMemory))
	}
	return int64(size), nil
}
