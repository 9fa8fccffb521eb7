package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/ingest"
	"plabatch/internal/store"
)

// MaxModels limits the models of one run.
const MaxModels = 20_000_000

// File is a models file in memory.
type File struct {
	*Footer
	Models []*Model
}

// Open reads and validates the models file, or stream of models, at path.
func Open(ctx context.Context, path string) (*File, error) {
	files, err := store.List(ctx, []string{path})
	if err != nil {
		return nil, err
	}
	if len(files) != 1 || !files[0].Named {
		return nil, fmt.Errorf("%q is not a models file: name one file that train wrote", path)
	}
	return Read(ctx, files[0])
}

// Read is Open for a file that has been listed. With an error it may still return the footer, and
// the models that came before the damage.
func Read(ctx context.Context, source store.File) (*File, error) {
	reader, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	f := new(File)
	if err := f.read(ctx, reader); err != nil {
		return f, fmt.Errorf("cannot read models from %q: %w", source.Path, err)
	}
	return f, nil
}

func (f *File) read(ctx context.Context, reader store.Reader) (err error) {
	// Arrow panics on damaged data, and so does a codec on a column of the wrong type.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	batches, metadata, err := openBatches(ctx, reader)
	if err != nil {
		return err
	}
	defer batches.Release()
	if metadata == nil {
		return errors.New("it is not a models file: name the file that train wrote")
	}
	if f.Footer, err = parseFooter(*metadata); err != nil {
		return err
	}
	t, err := newTable(f.Footer)
	if err != nil {
		return err
	}
	check := f.newChecker()
	for batches.Next() && ctx.Err() == nil {
		models, err := t.decode(batches.RecordBatch())
		if err != nil {
			return err
		}
		for _, m := range models {
			if err := check(m); err != nil {
				return fmt.Errorf("model %q: %w", m.Name, err)
			}
			f.Models = append(f.Models, m)
		}
	}
	return errors.Join(batches.Err(), context.Cause(ctx))
}

// openBatches opens Parquet or an Arrow stream, and returns the footer's text if it has one.
func openBatches(ctx context.Context, reader store.Reader) (array.RecordReader, *string, error) {
	var magic [4]byte
	if _, err := reader.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if magic == [4]byte{0xff, 0xff, 0xff, 0xff} {
		stream, err := ipc.NewReader(io.NewSectionReader(reader, 0, reader.Size()))
		if err != nil {
			return nil, nil, err
		}
		if text, ok := stream.Schema().Metadata().GetValue(store.ModelsKey); ok {
			return stream, &text, nil
		}
		return stream, nil, nil
	}
	parquetFile, err := ingest.OpenParquet(reader)
	if err != nil {
		return nil, nil, err
	}
	columns, err := pqarrow.NewFileReader(parquetFile, pqarrow.ArrowReadProperties{BatchSize: 1024}, memory.DefaultAllocator)
	if err != nil {
		return nil, nil, err
	}
	batches, err := columns.GetRecordReader(ctx, nil, nil)
	return batches, parquetFile.MetaData().KeyValueMetadata().FindValue(store.ModelsKey), err
}

func (t *table) decode(batch arrow.RecordBatch) ([]*Model, error) {
	if err := array.ValidateRecordFull(batch); err != nil {
		return nil, err
	}
	models := make([]*Model, batch.NumRows())
	for i := range models {
		models[i] = new(Model)
	}
	for _, f := range t.fields {
		found := batch.Schema().FieldIndices(f.Name)
		if len(found) != 1 {
			return nil, fmt.Errorf("it needs one column named %q", f.Name)
		}
		for i, m := range models {
			f.get(batch.Column(found[0]), i, m)
		}
	}
	return models, nil
}

// newChecker returns a function that refuses a model which the other commands could not use.
// Whether its claims are true is for the audit.
func (f *Footer) newChecker() func(*Model) error {
	inputs, terms := len(f.Columns.FeatureNames()), len(f.Features())
	classes := map[[2]string]bool{}
	for _, label := range f.Columns.Labels {
		for _, class := range label.Values {
			classes[[2]string{label.Name, class}] = true
		}
	}
	names := map[string]bool{}
	notFinite := func(x float64) bool { return math.IsNaN(x - x) }
	return func(m *Model) error {
		repeated := names[m.Name]
		names[m.Name] = true
		switch {
		case len(names) > MaxModels:
			return fmt.Errorf("it is past the limit of %d models", MaxModels)
		case repeated:
			return errors.New("its name is used twice")
		case !slices.Contains(Verdicts, m.Verdict):
			return fmt.Errorf("%q is not a verdict", m.Verdict)
		case !classes[[2]string{m.Label, m.Positive}] || !m.Negative.Null && !classes[[2]string{m.Label, m.Negative.Text}]:
			return errors.New("its label or classes are not in the footer")
		case m.File.Null == f.Settings.PerFile:
			return errors.New("its file does not agree with the footer")
		case m.Verdict == Failed:
			m.Fail(m.Message)
			return nil
		case m.foreignFeatures || len(m.W) != terms:
			return fmt.Errorf("it needs a weight for each of the footer's %d features", terms)
		case f.Settings.Missing == MissingMean && len(m.Fill) != inputs:
			return fmt.Errorf("it needs a fill for each of %d features", inputs)
		case notFinite(m.Bias) || slices.ContainsFunc(m.W, notFinite) || slices.ContainsFunc(m.Fill, notFinite):
			return errors.New("a weight is not finite")
		}
		return nil
	}
}
