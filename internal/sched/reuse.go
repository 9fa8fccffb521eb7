package sched

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// The previous models are kept for reuse if they fit in 1/reuseShare of the memory, or in leastReuseBytes.
const reuseShare, leastReuseBytes = 4, 32 << 20

// readPrevious reads the models that the run would replace. If they are damaged or too many the run
// does without them, unless a gate or the warm start needs them.
func (r *run) readPrevious(ctx context.Context) error {
	file, exists := r.output.Previous()
	needed := r.Gates.MaxRegression != nil || r.startsFromOut()
	if !exists || r.Force && !needed {
		return nil
	}
	room := max(r.Memory.Limit()/reuseShare, leastReuseBytes)
	if needed {
		room = math.MaxInt64
	}
	previous, err := model.ReadWithin(ctx, file, room)
	var unreadable *store.ReadError
	switch {
	case err == nil:
		r.previous = previous
	case errors.Is(err, model.ErrNewer) && !needed:
		return fmt.Errorf("%w; use --force to replace it", err)
	case needed || errors.As(err, &unreadable) || ctx.Err() != nil:
		return err
	default:
		r.summary.note("training everything again: %v", err)
		if previous != nil && previous.Footer != nil {
			r.previous = &model.File{Footer: previous.Footer} // for the gate on features
		}
	}
	return nil
}

// gatherReusable indexes the models that need no training if their fingerprints come up again.
func (r *run) gatherReusable(ctx context.Context) {
	if r.Force {
		return
	}
	r.reusable, r.resumable = byFingerprint(r.previous), byFingerprint(r.journal.read(ctx))
}

func byFingerprint(file *model.File) map[string]*model.Model {
	if file == nil {
		return nil
	}
	models := make(map[string]*model.Model, len(file.Models))
	for _, m := range file.Models {
		if m.Reusable() {
			models[m.Fingerprint] = m
		}
	}
	return models
}

// reuse completes a fit from an earlier model with the same fingerprint, if there is one.
func (r *run) reuse(f *fit) bool {
	earlier := cmp.Or(r.reusable[f.Fingerprint], r.resumable[f.Fingerprint])
	outside := func(place int64) bool { return place < 0 || place >= int64(f.sample.x.Rows) }
	if earlier == nil || len(earlier.W) != r.terms || slices.ContainsFunc(earlier.WitnessPlaces, outside) {
		return false
	}
	planned := *f.Model
	*f.Model = *earlier
	f.Name, f.File, f.Key = planned.Name, planned.File, planned.Key
	f.Witness = f.sample.witnessRows(f.WitnessPlaces) // the rows may have moved within the input
	r.reused.Add(1)
	r.progress.Models.Add(1)
	if earlier == r.resumable[earlier.Fingerprint] {
		r.journal.add(f.Model, false)
	}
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
		byFile[m.File.Text] = append(byFile[m.File.Text], &fit{Model: &kept, previous: m.Accuracy()})
	}
	r.known = func(i int) []*fit {
		fits := byFile[files[i].Name]
		spoilt := slices.ContainsFunc(fits, func(f *fit) bool { return !f.Reusable() })
		if !unchanged[r.Inputs[i]] || spoilt || len(fits)%len(r.sweeps) != 0 || !r.accountFor(r.Inputs[i].Rows, fits) {
			return nil
		}
		r.reused.Add(int64(len(fits)))
		r.progress.Models.Add(int64(len(fits)))
		return fits
	}
	return nil
}

// accountFor adds up the rows that a file's kept models dropped and held out, as process does. It
// reports false if they do not tell: pairs see only some rows, and a group may have no model.
func (r *run) accountFor(rows int64, fits []*fit) bool {
	var dropped, heldOut int64
	for i, f := range fits {
		if f.Label == r.Columns.Labels[0].Name && (i == 0 || !slices.Equal(f.Key, fits[i-1].Key)) {
			rows, dropped, heldOut = rows-f.Rows, dropped+f.Dropped, heldOut+f.HoldoutRows
		}
	}
	if rows != dropped+heldOut {
		return false
	}
	r.dropped.Add(dropped)
	r.heldOut.Add(heldOut)
	return true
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
