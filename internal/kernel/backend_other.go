//go:build !amd64 && !arm64

package kernel

func assemblyKernels() []Name { return nil }

func backendFor(Name, int) backend { return backend{} }
