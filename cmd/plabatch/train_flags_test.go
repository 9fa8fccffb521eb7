package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

func TestUsageErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, flags := range []string{
		"--nothing", "--rule best", "--order x", "--init x", "--scale x", "--basis poly4", "--prove x", "--missing x", "--multiclass x",
		"--class-weight x", "--kernel x", "--require accurate", "--epochs 0", "--patience -1", "--eta 0", "--eta nan", "--margin -1",
		"--seed 1,1", "--holdout 1", "--holdout nan", "--min-accuracy 90", "--max-regression -1", "--workers 0", "--memory 1KiB",
		"--memory lots", "--timeout -1s", "--shard 3/3", "--shard 1", "--shard -1/2", "--label=", "--out=", "--by=", "--features=",
		"--metrics models.parquet",
		"--positive a --multiclass ovo", "--out - --json", "--max-regression 0 --out -",
	} {
		name, _, _ := strings.Cut(strings.Fields(flags)[0], "=")
		fails(t, exitUsage, finding.InvalidOptions, "train data "+flags, name)
	}
	fails(t, exitUsage, finding.InvalidOptions, "train", "INPUT")
	fails(t, exitUsage, finding.InvalidOptions, "trian data", "train?")
	fails(t, exitUsage, finding.InvalidOptions, "", "a command")
	if filesHere(t) != "" {
		t.Errorf("left %s", filesHere(t))
	}
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	for name := range commands {
		stdout, _ := runLine(t, 0, name+" --help")
		if _, examples, _ := strings.Cut(stdout, "Examples:"); !strings.Contains(examples, "plabatch "+name) || !strings.Contains(help, "plabatch "+name) {
			t.Errorf("%s: got %s", name, stdout)
		}
	}
}

// Whatever two flags hold, train either explains itself or writes models that pass the audit.
// Flags that name a file or a URL are left out.
func FuzzTrainFlags(f *testing.F) {
	flags := [][2]string{
		{"label", "label,x*"}, {"features", "[xy]"}, {"exclude", "y"}, {"categorical", "shop"}, {"id", "ID"}, {"by", "shop,xor"},
		{"per-file", "true"}, {"positive", "1.0"}, {"classes", "0,1,2,3"}, {"multiclass", "ovo"}, {"missing", "mean"}, {"weight", "x"},
		{"class-weight", "balanced"}, {"rule", "pocket"}, {"epochs", "3"}, {"patience", "1"}, {"order", "random"}, {"init", "random"},
		{"seed", "-1,9"}, {"eta", "1e-20,1e20"}, {"margin", "0,1e20"}, {"scale", "none"}, {"basis", "poly3"}, {"holdout", "0.5"},
		{"prove", "full"}, {"max-margin", "true"}, {"require", "separable"}, {"min-accuracy", "0.9"}, {"shard", "1/2"},
		{"workers", "3"}, {"memory", "1GiB"}, {"kernel", "vek"},
	}
	for i, flag := range flags {
		other := (7*i + 3) % len(flags)
		f.Add(uint8(i), flag[1], uint8(other), flags[other][1])
	}
	data := filepath.Join(f.TempDir(), "data")
	writeCorners(f, data, 1, 2, 3)
	f.Fuzz(func(t *testing.T, first uint8, firstValue string, second uint8, secondValue string) {
		flag := func(i uint8, value string) string { return "--" + flags[int(i)%len(flags)][0] + "=" + value }
		args := []string{"train", data, "--out=-", "--timeout=300ms", flag(first, firstValue), flag(second, secondValue)}
		var out, messages bytes.Buffer
		code := run(t.Context(), console{&out, &messages}, args)
		if code > exitSomeFailed || !isText(messages.String()) || code != 0 && !strings.Contains(messages.String(), "plabatch: ") {
			t.Fatalf("%q: exit code %d: %q", args, code, &messages)
		}
		if code != exitError && code != exitUsage {
			models := filepath.Join(t.TempDir(), "models")
			writeFile(t, models, out.String())
			runArgs(t, 0, "audit", models, data)
		}
	})
}
