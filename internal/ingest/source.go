package ingest

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/csvfile"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// source is a data file.
type source struct {
	store.File
	layout *columnar.File
	csv    *csvfile.Table // nil for other formats
	names  *nameIndex     // of the layout's fields
	pruned bool           // its partitions fail --where
	err    error          // a *BadFile, if it cannot be used

	matchers    map[*feature.Column]*Matcher // if the columns were learnt from other files
	null        *nullValues
	fills       bool // a missing value in a map or a sparse vector is no error
	allowUnseen bool // a label outside the classes is no error
}

// usable is false for an empty file too, whose columns do not matter.
func (s *source) usable() bool { return s.err == nil && s.layout.Rows > 0 && !s.pruned }

// companions are the endings of files that lie beside data and are not data.
var companions = []string{
	".crc", ".md", ".rst", ".txt", ".log", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".xml", ".lock", ".dvc",
	".html", ".htm", ".pdf", ".png", ".jpg", ".jpeg", ".svg", ".prom", ".onnx", ".py", ".ipynb", ".r", ".sh", ".sql",
	".md5", ".sha256",
}

func isCompanion(name string) bool {
	name = strings.ToLower(path.Base(name))
	return slices.Contains(companions, path.Ext(name)) || strings.HasSuffix(name, "_$folder$") ||
		slices.Contains([]string{"readme", "license", "licence", "copying", "notice", "changelog", "makefile", "manifest", "thumbs.db"}, name)
}

// inspect reads the layout of a file. If the file is not data, it returns only the reason. One that
// may be CSV is left without a layout.
func inspect(ctx context.Context, catalogue *columnar.Catalogue, f store.File) (s *source, skip string, err error) {
	from, err := f.Open(ctx)
	if err != nil {
		return nil, "", err
	}
	defer from.Close()
	s = &source{File: f}
	if f.Records != nil {
		s.layout, err = catalogue.Records(f.Records.Schema, f.Records.Batches)
	} else {
		s.layout, err = catalogue.Layout(from)
	}
	switch {
	case errors.Is(err, columnar.ErrFormat) && !f.Named && isCompanion(f.Path):
		return nil, "not a data file", nil
	case f.Size == 0 && f.Records == nil:
		err = errors.New("the file is empty")
	case errors.Is(err, columnar.ErrFormat) && !f.Named && store.IsResultCSV(from):
		return nil, "a file of results", nil
	case errors.Is(err, columnar.ErrFormat):
		return s, "", nil
	case err != nil:
	case slices.Contains(s.layout.Keys, store.ModelsKey):
		skip = "a models file"
	case slices.Contains(s.layout.Keys, store.PredictionsKey):
		skip = "a predictions file"
	case slices.Contains(s.layout.Keys, store.EvaluationKey), slices.Contains(s.layout.Keys, store.SuspectsKey):
		skip = "a file of results"
	}
	if skip != "" && f.Named {
		return nil, "", finding.BadFile.Errorf("%q is %s, not data", f.Path, skip)
	}
	return s, skip, s.fail(wrapFileError(ctx, f.Path, err))
}

// fail keeps an error that is the file's own, and returns any other.
func (s *source) fail(err error) error {
	if !errors.As(err, new(*BadFile)) {
		return err
	}
	s.err = err
	return nil
}

// newInput reads every file's layout. If there are models, trained has their columns.
func newInput(ctx context.Context, pool *work.Pool, files []store.File, r Request, trained *feature.Columns) (*Input, error) {
	var catalogue columnar.Catalogue
	sources, skips := make([]*source, len(files)), make([]string, len(files))
	err := each(ctx, ioPool(pool, files), len(files), func(i int) (err error) {
		if sources[i], skips[i], err = inspect(ctx, &catalogue, files[i]); err == nil && !r.PerFile && skips[i] == "" {
			return sources[i].err
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	in := &Input{perFile: r.PerFile, keep: r.Keep, scratch: r.Scratch, matchers: map[*feature.Column]*Matcher{}}
	if trained != nil {
		r.Null = trained.Null
	}
	null := newNullValues(r.Null)
	for i, s := range sources {
		if skips[i] != "" {
			in.Skipped = append(in.Skipped, feature.Ignored{Name: files[i].Name, Why: skips[i]})
			continue
		}
		s.null, s.fills = null, r.Fills
		in.Files, in.sources = append(in.Files, s.File), append(in.sources, s)
	}
	if err := applyTableSchemas(in.sources, in.perFile); err != nil {
		return nil, err
	}
	if err := in.parseCSV(ctx, pool, r, trained); err != nil {
		return nil, err
	}
	indices := map[*columnar.Schema]*nameIndex{}
	for _, s := range in.sources {
		if s.err == nil {
			if indices[s.layout.Schema] == nil {
				indices[s.layout.Schema] = newNameIndex(s.layout.Fields)
			}
			s.names = indices[s.layout.Schema]
		}
	}
	return in, nil
}

// ioPool returns a pool for work that mostly waits for the network, if any of the files is remote.
func ioPool(pool *work.Pool, files []store.File) *work.Pool {
	if slices.ContainsFunc(files, store.File.Remote) {
		return work.NewPool(max(16, pool.Workers()))
	}
	return pool
}

// usable returns the files that have rows to give.
func (in *Input) usable() []*source {
	return slices.DeleteFunc(slices.Clone(in.sources), func(s *source) bool { return !s.usable() })
}

// checkFiles returns the reason that the run cannot go on with the usable files. It follows each step that may find bad ones.
func (in *Input) checkFiles() error {
	var failure error
	for _, s := range in.sources {
		failure = cmp.Or(failure, s.err)
	}
	switch usable := in.usable(); {
	case failure != nil && (!in.perFile || len(usable) == 0):
		return failure
	case len(in.sources) == 0:
		return finding.NoRows.Errorf("the input has no rows: it holds no Parquet, Arrow or CSV data files")
	case len(usable) == 0 && len(in.sources) == 1:
		return finding.NoRows.Errorf("%q has no rows", in.sources[0].Path)
	case len(usable) == 0:
		return finding.NoRows.Errorf("the input has no rows")
	case !in.perFile && in.Rows() > maxRows:
		return finding.PastLimit.Errorf("the input has %d rows, and the limit is %d: train --per-file, or on part of it", in.Rows(), maxRows)
	}
	return nil
}

// openFile is a source that is being read. Its file opens at the first read: partitions need none.
type openFile struct {
	*source
	connect func() (store.Reader, error)
	from    store.Reader
}

func (s *source) open(ctx context.Context) *openFile {
	o := &openFile{source: s}
	o.connect = sync.OnceValues(func() (store.Reader, error) {
		from, err := s.Open(ctx)
		if err == nil {
			o.from = from
		}
		return from, err
	})
	return o
}

func (o *openFile) Size() int64 { return o.File.Size }

func (o *openFile) ReadAt(buffer []byte, offset int64) (int, error) {
	from, err := o.connect()
	if err != nil {
		return 0, err
	}
	return from.ReadAt(buffer, offset)
}

func (o *openFile) close() {
	if o.from != nil {
		_ = o.from.Close()
	}
}

// reader returns a reader for one goroutine.
func (o *openFile) reader() *columnar.Reader { return o.layout.Reader(o, o.Remote()) }

// read calls do, and wraps its error with wrapFileError.
func (s *source) read(ctx context.Context, do func(*openFile) error) error {
	file := s.open(ctx)
	defer file.close()
	return wrapFileError(ctx, s.Path, do(file))
}
