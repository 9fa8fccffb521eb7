package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/sched"
	"plabatch/internal/train"
)

// jsonSummary prints train's JSON object in two parts. The first goes out before --out is replaced, so
// that a run whose standard output is full or closed fails with the old models in place. The second
// tells how the run ended.
type jsonSummary struct {
	to      io.Writer
	started bool
}

func (j *jsonSummary) write(text []byte) error {
	if _, err := j.to.Write(text); err != nil {
		return fmt.Errorf("cannot print the JSON: %w", err)
	}
	return nil
}

func (j *jsonSummary) start(summary *train.Summary) error {
	// Indenting gives every cell of a confusion matrix a line, and thousands of classes have millions.
	const maxIndentedBytes = 1 << 20
	text, err := json.Marshal(summary)
	if err == nil && len(text) <= maxIndentedBytes {
		text, err = json.MarshalIndent(json.RawMessage(text), "", "  ")
	}
	if err != nil {
		return err
	}
	j.started = true
	return j.write(append(bytes.TrimSpace(text[:len(text)-1]), ','))
}

func (j *jsonSummary) finish(o *outcome) error {
	if !j.started && o.Summary != nil {
		if err := j.start(o.Summary); err != nil {
			return err
		}
	}
	ending := struct {
		ExitCode  int                `json:"exit_code"`
		Error     string             `json:"error,omitempty"`
		ErrorCode finding.Code       `json:"error_code,omitempty"`
		Out       string             `json:"out"`
		Kernel    string             `json:"kernel"`
		Seconds   map[string]float64 `json:"seconds"`
		Spilled   int64              `json:"spilled_bytes"`
	}{o.exitCode, "", finding.CodeOf(o.err), o.job.Out, o.kernel, map[string]float64{"total": o.elapsed.Seconds()}, o.spilled}
	if o.err != nil {
		ending.Error = o.err.Error()
	}
	for stage, name := range sched.StageNames {
		ending.Seconds[name] = o.progress.Time(sched.Stage(stage)).Seconds()
	}
	text, err := json.MarshalIndent(ending, "", "  ")
	if err != nil {
		return err
	}
	if j.started {
		text = text[1:]
	}
	return j.write(append(text, '\n'))
}
