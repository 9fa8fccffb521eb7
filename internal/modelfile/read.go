// Package modelfile reads, writes and merges models files.
package modelfile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// batchRows returns how many models to convert at once: those with about 1 MiB of features' names.
func batchRows(f *model.Footer) int { return min(1+1<<20/f.NameBytes(), 256) }

// Open reads and validates the models file, or stream of models, at path.
func Open(ctx context.Context, path string) (*model.File, error) { return open(ctx, path, nil) }

// OpenPlanes is Open for scoring. It leaves out the record of training, which is most of a file.
func OpenPlanes(ctx context.Context, path string) (*model.File, error) {
	return open(ctx, path, []string{
		"model", "file", "key", "label", "positive", "negative", "best", "features", "weights", "bias", "fill", "rows", "positives", "verdict",
	})
}

func open(ctx context.Context, path string, only []string) (*model.File, error) {
	files, err := store.ListOutputs(ctx, []string{path})
	if err != nil {
		return nil, err
	}
	if len(files) != 1 || !files[0].Named {
		return nil, fmt.Errorf("%q is not a models file: name one file that train wrote", path)
	}
	return readColumns(ctx, files[0], only, math.MaxInt64)
}

// Read is Open for a file that has been listed. With an error it may still return the footer, and
// the models that came before the damage.
func Read(ctx context.Context, source store.File) (*model.File, error) {
	return ReadWithin(ctx, source, math.MaxInt64)
}

// ErrNoRoom is the error of ReadWithin for models that need more memory.
var ErrNoRoom = errors.New("they would take too large a share of --memory")

// ReadWithin is Read that stops once the models take about the given bytes.
func ReadWithin(ctx context.Context, source store.File, room int64) (*model.File, error) {
	return readColumns(ctx, source, nil, room)
}

// readColumns reads only the named columns, or all if there is no name.
func readColumns(ctx context.Context, source store.File, only []string, room int64) (*model.File, error) {
	reader, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	f := new(model.File)
	if err := read(ctx, f, reader, only, room); err != nil {
		return f, fmt.Errorf("cannot read models from %q: %w", source.Path, err)
	}
	return f, nil
}

func read(ctx context.Context, f *model.File, from columnar.Storage, only []string, room int64) (err error) {
	source, err := openBatches(from)
	if err != nil {
		return err
	}
	text := source.footer()
	if text == nil {
		return errNotModels
	}
	if f.Footer, err = model.ParseFooter(*text); err != nil {
		return err
	}
	t, err := newTable(f.Footer)
	if err != nil {
		return err
	}
	t.fields = slices.DeleteFunc(t.fields, func(f field[model.Model]) bool { return only != nil && !slices.Contains(only, f.Name) })
	columns := make([]string, len(t.fields))
	for k, field := range t.fields {
		columns[k] = field.Name
	}
	check := newChecker(f.Footer)
	return source.each(ctx, columns, batchRows(f.Footer), func(batch arrow.RecordBatch) error {
		models, err := t.decode(batch)
		if err != nil {
			return err
		}
		for i := range models {
			m := &models[i]
			if err := check(m); err != nil {
				return fmt.Errorf("model %q: %w", m.Name, err)
			}
			if room -= int64(model.RecordBytes + 8*(len(m.W)+len(m.Fill)+len(m.Mistakes)+8*len(m.Witness))); room < 0 {
				return ErrNoRoom
			}
			f.Models = append(f.Models, m)
		}
		return context.Cause(ctx)
	})
}

func (t *table) decode(batch arrow.RecordBatch) ([]model.Model, error) {
	if err := columnar.Guard(func() error { return array.ValidateRecordFull(batch) }); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	models := make([]model.Model, batch.NumRows())
	for _, f := range t.readOrder() {
		found := batch.Schema().FieldIndices(f.Name)
		if len(found) != 1 {
			return nil, missingColumn(f.Name)
		}
		column := batch.Column(found[0])
		if !sameShape(column.DataType(), f.Type) {
			return nil, fmt.Errorf("its column %q is %s, but must be %s", f.Name, column.DataType(), f.Type)
		}
		for i := range models {
			f.get(column, i, &models[i])
		}
	}
	return models, nil
}

// sameShape reports whether a codec for the wanted type can read the found one. Other tools may
// rewrite a models file with other kinds of string and list.
func sameShape(found, wanted arrow.DataType) bool {
	switch wanted := wanted.(type) {
	case *arrow.StringType:
		return found.ID() == arrow.STRING || found.ID() == arrow.LARGE_STRING
	case *arrow.ListType:
		list, ok := found.(arrow.ListLikeType)
		return ok && sameShape(list.Elem(), wanted.Elem())
	case *arrow.StructType:
		record, ok := found.(*arrow.StructType)
		return ok && slices.EqualFunc(record.Fields(), wanted.Fields(), func(a, b arrow.Field) bool {
			return a.Name == b.Name && sameShape(a.Type, b.Type)
		})
	}
	return found.ID() == wanted.ID()
}

// newChecker returns a function that refuses a model which the other commands could not use.
// Whether its claims are true is for the audit.
func newChecker(f *model.Footer) func(*model.Model) error {
	inputs, terms := f.Width(), f.Settings.Basis.Size(f.Width())
	classes := map[[2]string]bool{}
	for _, label := range f.Columns.Labels {
		for _, class := range label.Values {
			classes[[2]string{label.Name, class}] = true
		}
	}
	names := map[string]bool{}
	return func(m *model.Model) error {
		repeated := names[m.Name]
		names[m.Name] = true
		switch {
		case len(names) > model.MaxModels:
			return fmt.Errorf("it is past the limit of %d models", model.MaxModels)
		case repeated:
			return errors.New("its name is used twice")
		case !slices.Contains(model.Verdicts, m.Verdict):
			return fmt.Errorf("%q is not a verdict", m.Verdict)
		case !classes[[2]string{m.Label, m.Positive}] || !m.Negative.Null && !classes[[2]string{m.Label, m.Negative.Text}]:
			return errors.New("its label or classes are not in the footer")
		case !m.Negative.Null && m.Negative.Text == m.Positive:
			return errors.New("its two classes are the same")
		case m.File.Null == f.Settings.PerFile:
			return errors.New("its file does not agree with the footer")
		case m.Verdict == model.Failed:
			m.Fail(m.Message)
			return nil
		case len(m.W) != terms:
			return fmt.Errorf("it needs a weight for each of the footer's %d features", terms)
		case f.Settings.Missing == model.MissingMean && len(m.Fill) != inputs:
			return fmt.Errorf("it needs a fill for each of %d features", inputs)
		case f.Settings.Missing != model.MissingMean && len(m.Fill) > 0:
			return errors.New("it has a fill, but was not trained with --missing mean")
		case !m.Finite() || slices.ContainsFunc(m.Fill, dataset.NotFinite):
			return errors.New("a weight is not finite")
		}
		return nil
	}
}

// readOrder puts the features after the weights, since reading them checks the weights.
func (t *table) readOrder() []field[model.Model] {
	fields := slices.Clone(t.fields)
	at := slices.IndexFunc(fields, func(f field[model.Model]) bool { return f.Name == "features" })
	fields[at], fields[at+1] = fields[at+1], fields[at]
	return fields
}
