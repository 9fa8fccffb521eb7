//go:build !amd64

package kernel

func assemblyKernels() []Name { return nil }

func assemblyFor(Name, int) *routines { return nil }

func rulerFor(int) *rulerRoutines { return nil }

var panelAssembly panelRoutines
