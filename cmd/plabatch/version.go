package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"plabatch/internal/kernel"
)

// version is set by the release script. Other builds take theirs from the go command.
var version string

func versionLine() string {
	build := version
	if info, ok := debug.ReadBuildInfo(); ok && build == "" {
		build = info.Main.Version
	}
	return fmt.Sprintf("plabatch %s (kernel %s, %s, %s/%s)", build, kernel.Available()[0], runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
