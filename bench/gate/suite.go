package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// suite is the test binary of ./bench at one revision.
type suite struct {
	revision string
	root     string // of its source tree
	binary   string
}

// buildSuites builds the suite of each side, in the scratch folder.
func buildSuites(ctx context.Context, revision, scratch string) (suites [2]suite, err error) {
	top, err := output(exec.CommandContext(ctx, "git", "rev-parse", "--show-toplevel"), ".")
	if err != nil {
		return suites, err
	}
	root := strings.TrimSuffix(string(top), "\n")
	exported := filepath.Join(scratch, "source")
	archive := filepath.Join(scratch, "source.tar")
	if _, err := output(exec.CommandContext(ctx, "git", "archive", "--prefix=source/", "-o", archive, "--end-of-options", revision), root); err != nil {
		return suites, err
	}
	if _, err := output(exec.CommandContext(ctx, "tar", "-xf", archive), scratch); err != nil {
		return suites, err
	}
	suites[base] = suite{revision, exported, filepath.Join(scratch, "base.test")}
	suites[tree] = suite{"working-tree", root, filepath.Join(scratch, "tree.test")}
	for _, s := range suites {
		if _, err := output(exec.CommandContext(ctx, "go", "test", "-c", "-o", s.binary, "./bench"), s.root); err != nil {
			return suites, fmt.Errorf("cannot build the benchmarks of %s: %w", s.revision, err)
		}
		if _, err := os.Stat(s.binary); err != nil {
			return suites, fmt.Errorf("%s has no benchmarks in ./bench", s.revision)
		}
	}
	return suites, nil
}

// run runs the benchmarks that match pattern once, and copies their results to out.
func (s suite) run(ctx context.Context, pattern, benchtime string, out *benchfmt.Writer) ([]measurement, error) {
	command := exec.CommandContext(ctx, s.binary, "-test.run=^$", "-test.bench="+pattern, "-test.benchtime="+benchtime)
	// One core is steadier than several, and leaves the names without a suffix.
	command.Env = append(os.Environ(), "GOMAXPROCS=1")
	text, err := output(command, filepath.Join(s.root, "bench"))
	if err != nil {
		return nil, err
	}
	var measurements []measurement
	reader := benchfmt.NewReader(strings.NewReader("revision: "+s.revision+"\n"+string(text)), s.revision)
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return nil, record
		case *benchfmt.Result:
			if err := out.Write(record); err != nil {
				return nil, err
			}
			m := measurement{name: record.Name.String()}
			m.updates, m.counted = record.Value("updates")
			if m.seconds, _ = record.Value("sec/op"); m.seconds <= 0 {
				return nil, fmt.Errorf("benchmark %s reports no time", m.name)
			}
			measurements = append(measurements, m)
		}
	}
	return measurements, reader.Err()
}

// output runs a command in a folder. Its error holds all that the command printed.
func output(command *exec.Cmd, folder string) ([]byte, error) {
	var stderr bytes.Buffer
	command.Dir, command.Stderr = folder, &stderr
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", filepath.Base(command.Path), err, text, &stderr)
	}
	return text, nil
}
