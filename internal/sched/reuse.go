package sched

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// readPrevious reads the models that the run would replace. Damaged ones are no reason to stop,
// unless a gate needs them.
func (r *run) readPrevious(ctx context.Context) error {
	file, exists := r.output.Previous()
	if !exists || r.Force && r.Gates.MaxRegression == nil {
		return nil
	}
	previous, err := model.Read(ctx, file)
	var unreadable *store.ReadError
	switch {
	case err == nil:
		r.previous = previous
	case errors.Is(err, model.ErrNewer):
		return fmt.Errorf("%w; use --force to replace it", err)
	case r.Gates.MaxRegression != nil || errors.As(err, &unreadable) || ctx.Err() != nil:
		return err
	default:
		r.summary.note("training everything again: %v", err)
	}
	return nil
}

// gatherReusable indexes the models that need no training if their fingerprints come up again.
func (r *run) gatherReusable(ctx context.Context) {
	if r.Force {
		return
	}
	r.reusable = map[string]*model.Model{}
	for _, file := range []*model.File{r.journal.read(ctx), r.previous} {
		if file == nil {
			continue
		}
		for _, m := range file.Models {
			if m.Verdict != model.Failed {
				r.reusable[m.Fingerprint] = m
			}
		}
	}
}

// reuse completes a fit from an earlier model with the same fingerprint, if there is one.
func (r *run) reuse(f *fit) bool {
	earlier := r.reusable[f.Fingerprint]
	outside := func(place int64) bool { return place < 0 || place >= int64(f.sample.x.Rows) }
	if earlier == nil || len(earlier.W) != r.terms || slices.ContainsFunc(earlier.WitnessPlaces, outside) {
		return false
	}
	planned := *f.Model
	*f.Model = *earlier
	f.Name, f.File, f.Key = planned.Name, planned.File, planned.Key
	f.Witness = f.sample.witnessRows(f.WitnessPlaces) // the rows may have moved within the input
	r.reused.Add(1)
	r.save(f.Model)
	return true
}

// describeInputs lists the input files in the footer. With --per-file it also hashes them, and
// finds those whose previous models stand without decoding anything.
func (r *run) describeInputs(ctx context.Context) error {
	files := r.input.Files
	r.Inputs = make([]model.Input, len(files))
	keep := keepFor(r.Shard, true, false)
	err := r.Pool.Each(ctx, len(files), func(ctx context.Context, i int) error {
		r.Inputs[i] = model.Input{Name: files[i].Name, Rows: r.input.FileRows(i)}
		if !r.Settings.PerFile || r.output == nil || keep != nil && !keep(files[i], nil) {
			return nil
		}
		content, err := files[i].Digest(ctx)
		r.Inputs[i].Digest = digestOf([]byte(content), fmt.Appendf(nil, "%q %#v", files[i].Base, files[i].Partitions)).String()
		return err
	})
	if err != nil || r.previous == nil || r.Force || !r.Settings.PerFile || r.Settings.WarmStart || !sameRun(r.Footer, r.previous.Footer) {
		return err
	}

	unchanged := map[model.Input]bool{}
	for _, input := range r.previous.Inputs {
		unchanged[input] = input.Digest != ""
	}
	byFile := map[string][]*fit{}
	for _, m := range r.previous.Models {
		kept := *m
		byFile[m.File.Text] = append(byFile[m.File.Text], &fit{Model: &kept, previous: nan})
	}
	r.known = func(i int) []*fit {
		fits := byFile[files[i].Name]
		failed := slices.ContainsFunc(fits, func(f *fit) bool { return f.Verdict == model.Failed })
		if !unchanged[r.Inputs[i]] || failed || len(fits)%len(r.sweeps) != 0 {
			return nil
		}
		r.countRows(fits)
		r.reused.Add(int64(len(fits)))
		r.progress.Models.Add(int64(len(fits)))
		return fits
	}
	return nil
}

// countRows adds up the rows that a file's kept models dropped and held out, as process does.
func (r *run) countRows(fits []*fit) {
	for i, f := range fits {
		if f.Label == r.Columns.Labels[0].Name && (i == 0 || !slices.Equal(f.Key, fits[i-1].Key)) {
			r.dropped.Add(f.Dropped)
			r.heldOut.Add(f.HoldoutRows)
		}
	}
}

// sameRun reports whether two footers would make the same models of the same file.
func sameRun(a, b *model.Footer) bool {
	describe := func(f model.Footer) string {
		f.Inputs, f.Columns.Ignored = nil, []dataset.Ignored(nil)
		text, _ := json.Marshal(f) // plain data, with finite numbers
		return string(text)
	}
	return describe(*a) == describe(*b)
}
