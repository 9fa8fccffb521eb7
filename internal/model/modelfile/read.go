// Package modelfile reads, writes and merges models files.
package modelfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// batchRows returns how many models to convert at once, for about 1 MiB of feature names. It assumes at most 1,000
// sparse features for a group's model.
func batchRows(f *model.Footer) int {
	const sparseNameBytes = 16
	_, sparse := f.Columns.Widths()
	if f.Grouped() {
		sparse = min(sparse, 1000)
	}
	return min(1+1<<20/(f.NameBytes()+sparse*sparseNameBytes), 2048)
}

// Open reads and validates the models file, or stream of models, at path.
func Open(ctx context.Context, path string) (*model.File, error) {
	source, err := Find(ctx, path)
	if err != nil {
		return nil, err
	}
	return Read(ctx, source)
}

// Find returns the one file that a path must name.
func Find(ctx context.Context, path string) (store.File, error) {
	files, err := store.ListOutputs(ctx, []string{path})
	if err != nil {
		return store.File{}, err
	}
	if len(files) != 1 || !files[0].Named {
		return store.File{}, finding.BadModels.Errorf("%q is not a models file: name one file that train wrote", path)
	}
	return files[0], nil
}

// Read is Open for a file that has been listed.
func Read(ctx context.Context, source store.File) (*model.File, error) {
	f, err := ReadAltered(ctx, source)
	if err == nil {
		err = RefuseAltered(source.Path, f)
	}
	return f, err
}

// RefuseAltered returns an error if a model fails its checksum.
func RefuseAltered(path string, f *model.File) error {
	for _, m := range f.Models() {
		if m.Altered {
			return finding.BadModels.Errorf("cannot read models from %q: model %q fails its checksum, so it was damaged or edited; "+
				"restore the file, or train it again", path, m.Name)
		}
	}
	return nil
}

// ReadAltered is Read, but marks a model that fails its checksum instead of rejecting it. On error it still returns the
// models before the damage.
func ReadAltered(ctx context.Context, source store.File) (*model.File, error) {
	var parts []*model.Classifier
	footer, err := Scan(ctx, source, func(_ *model.Footer, c *model.Classifier) { parts = append(parts, c) })
	classifiers, mismatch := joinParts(parts)
	return &model.File{Footer: footer, Classifiers: classifiers}, cmp.Or(err, mismatch)
}

// Scan is ReadAltered in bounded memory. A classifier whose rows are not adjacent is yielded in several parts. The
// footer is nil if it cannot be read.
func Scan(ctx context.Context, source store.File, yield func(*model.Footer, *model.Classifier)) (*model.Footer, error) {
	reader, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	footer, err := scan(ctx, reader, yield)
	if err == nil || ctx.Err() != nil || errors.As(err, new(*store.ReadError)) {
		return footer, err
	}
	// The readers of Parquet and of column types do not know that the file holds models, so their codes are replaced.
	code := finding.BadModels
	if errors.Is(err, finding.NewerFormat) {
		code = finding.NewerFormat
	}
	return footer, &finding.Error{Code: code, Err: fmt.Errorf("cannot read models from %q: %w", source.Path, err)}
}

func scan(ctx context.Context, from columnar.Storage, yield func(*model.Footer, *model.Classifier)) (*model.Footer, error) {
	source, err := openBatches(from)
	if err != nil {
		return nil, err
	}
	text := source.footer()
	if text == nil {
		return nil, errNotModels
	}
	footer, err := readFooter(from, *text)
	if err != nil {
		return nil, err
	}
	t, reader := newLayout(footer), newRowReaders(footer)
	var columns []string
	for _, field := range t.fields {
		columns = append(columns, field.Name)
	}
	var pending *model.Classifier
	err = source.each(ctx, columns, batchRows(footer), func(batch arrow.RecordBatch) error {
		rows, err := t.decode(batch)
		for i := 0; i < len(rows) && err == nil; i++ {
			switch c, problem := reader.read(&rows[i]); {
			case problem != nil:
				err = fmt.Errorf("model %q: %w", rows[i].Name, problem)
			case pending == nil:
				pending = c
			case pending.Name == c.Name:
				err = appendPart(pending, c)
			default:
				yield(footer, pending)
				pending = c
			}
		}
		return cmp.Or(err, context.Cause(ctx))
	})
	if pending != nil {
		yield(footer, pending)
	}
	return footer, err
}

func (t *layout) decode(batch arrow.RecordBatch) ([]Row, error) {
	if err := columnar.Guard(func() error { return array.ValidateRecordFull(batch) }); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	models := make([]Row, batch.NumRows())
	// The features are read last, since that checks them against the sparse indices.
	at := slices.IndexFunc(t.fields, func(f tablefile.Field[Row]) bool { return f.Name == "features" })
	for _, f := range slices.Concat(t.fields[:at], t.fields[at+1:], t.fields[at:at+1]) {
		found := batch.Schema().FieldIndices(f.Name)
		if len(found) != 1 {
			return nil, missingColumn(f.Name)
		}
		column := batch.Column(found[0])
		if !compatibleTypes(column.DataType(), f.Type) {
			return nil, fmt.Errorf("its column %q is %s, but must be %s", f.Name, column.DataType(), f.Type)
		}
		get := f.Open(column)
		for i := range models {
			get(i, &models[i])
		}
	}
	return models, nil
}

// compatibleTypes reports whether a codec for the wanted type can read the found one. Other tools may
// rewrite a models file with other kinds of string and list.
func compatibleTypes(found, wanted arrow.DataType) bool {
	switch wanted := wanted.(type) {
	case *arrow.StringType:
		return found.ID() == arrow.STRING || found.ID() == arrow.LARGE_STRING
	case *arrow.ListType:
		list, ok := found.(arrow.ListLikeType)
		return ok && compatibleTypes(list.Elem(), wanted.Elem())
	case *arrow.StructType:
		record, ok := found.(*arrow.StructType)
		return ok && slices.EqualFunc(record.Fields(), wanted.Fields(), func(a, b arrow.Field) bool {
			return a.Name == b.Name && compatibleTypes(a.Type, b.Type)
		})
	}
	return found.ID() == wanted.ID()
}
