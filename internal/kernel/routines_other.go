//go:build !amd64

package kernel

func assemblyKernels() []Name { return nil }

func assemblyFor(Name, int) *routines { return nil }

func longestFor(int) func(*state) { return nil }

var panelAssembly panelRoutines
