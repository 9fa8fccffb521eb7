package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/store/delta"
)

const deltaLog = "_delta_log"

// refusedFormat is a table format whose metadata we do not read, so its live files are unknown.
type refusedFormat struct {
	name      string
	marker    string         // a folder in the table's root
	signature *regexp.Regexp // matches a file in that folder, if the folder's name alone is too common
	reader    string         // how Spark reads it
}

var refusedFormats = []refusedFormat{
	{"Apache Hudi table", ".hoodie", nil, `spark.read.format("hudi").load(TABLE)`},
	{"Spark streaming output (it has _spark_metadata)", "_spark_metadata", nil, `spark.read.parquet(FOLDER)`},
	{"Apache Iceberg table", "metadata", regexp.MustCompile(`^(v\d+|\d+-.*)(\.gz)?\.metadata\.json(\.gz)?$|-m\d+\.avro$`), `spark.table(NAME)`},
	{"Apache Paimon table", "manifest", regexp.MustCompile(`^manifest-(list-)?[0-9a-f-]{36}-\d+$`), `spark.table(NAME)`},
}

// markerNames are the names that may make a folder the root of a table.
var markerNames = func() []string {
	names := []string{deltaLog, datasetState, datasetSplits}
	for _, format := range refusedFormats {
		names = append(names, format.marker)
	}
	return names
}()

// recognise returns the table that a folder's markers stand for, or nil. Delta comes first, since a
// Delta table may keep other formats' records too.
func (t *tableFinder) recognise(ctx context.Context, folder string) (*table, error) {
	markers := t.markers[folder]
	if slices.Contains(markers, deltaLog) {
		return t.deltaTable(ctx, folder)
	}
	for _, format := range refusedFormats {
		if !slices.Contains(markers, format.marker) {
			continue
		}
		if format.signature != nil {
			files, err := t.children(ctx, folder+format.marker+"/", listingPage)
			if err != nil && !denied(err) {
				return nil, readError(folder+format.marker, err)
			}
			if !slices.ContainsFunc(files, func(f File) bool { return format.signature.MatchString(f.Base) }) {
				continue
			}
		}
		return &table{format: format.name, root: folder, extension: ".parquet", refusal: fmt.Errorf(
			"cannot read the %s at %q, since its folder may hold deleted or uncommitted rows; export it to plain Parquet, as with %s.write.parquet(OUT)",
			format.name, folder, format.reader)}, nil
	}
	if slices.Contains(markers, datasetState) {
		return t.savedDataset(ctx, folder)
	}
	return nil, nil
}

var duckLakeFile = regexp.MustCompile(`^ducklake-[0-9a-f-]{36}(-delete)?\.parquet$`)

// refuseDuckLake recognises DuckLake by its file names, since its catalogue is in a database.
func refuseDuckLake(f File) error {
	if f.Named || !duckLakeFile.MatchString(f.Path[len(parent(f.Path)):]) {
		return nil
	}
	return fmt.Errorf("cannot read the DuckLake table that %q belongs to, since its folder may hold deleted rows; "+
		"export it to plain Parquet, as with DuckDB's COPY NAME TO 'OUT.parquet'", f.Path)
}

func (t *tableFinder) deltaTable(ctx context.Context, root string) (*table, error) {
	folder := root + deltaLog + "/"
	files, err := t.children(ctx, folder, math.MaxInt)
	if err != nil {
		return nil, readError(folder, err)
	}
	log, byName := delta.Log{Table: root, Sizes: map[string]int64{}}, map[string]File{}
	for _, f := range files {
		log.Sizes[f.Base], byName[f.Base] = f.Size, f
	}
	log.Open = func(ctx context.Context, name string) (delta.Reader, error) {
		if f, listed := byName[name]; listed {
			return f.Open(ctx)
		}
		f, exists, err := t.stat(ctx, folder+name)
		if err == nil && !exists {
			err = fs.ErrNotExist
		}
		if err != nil {
			return nil, readError(folder+name, err)
		}
		return f.Open(ctx)
	}

	found := &table{format: "Delta table", root: root, extension: ".parquet", live: map[string]liveFile{}}
	live, err := log.Files(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		found.refusal = deltaRefusal(root, err)
	}
	hasVectors := deltaRefusal(root, delta.Unsupported("deletion vectors"))
	for _, f := range live {
		record := liveFile{schema: f.Schema}
		for _, p := range f.Partitions {
			record.partitions = append(record.partitions, Partition{p.Column, dataset.Value{Text: p.Value, Null: p.Value == ""}})
		}
		if f.DeletedRows {
			record.refusal = fmt.Errorf("%w, or apply them with REORG TABLE NAME APPLY (PURGE)", hasVectors)
		}
		found.live[f.Path] = record
	}
	return found, nil
}

func deltaRefusal(root string, err error) error {
	advice := ""
	if _, unsupported := errors.AsType[delta.Unsupported](err); unsupported {
		advice = `; export it to plain Parquet, as with spark.read.format("delta").load(TABLE).write.parquet(OUT)`
	}
	return fmt.Errorf("cannot read the Delta table at %q: %w%s", root, err, advice)
}

// Hugging Face's save_to_disk writes the first two for a Dataset, and the last for a DatasetDict.
const (
	datasetState  = "state.json"
	datasetInfo   = "dataset_info.json"
	datasetSplits = "dataset_dict.json"
)

// splitColumn is the partition that tells the splits of a DatasetDict apart.
const splitColumn = "split"

// maxMetadataBytes is far above the size of those files. A larger one belongs to another program.
const maxMetadataBytes = 16 << 20

// datasetCache matches the cache files that Dataset.map and similar methods leave beside the data, also in the
// download cache, which has no state.json.
var datasetCache = regexp.MustCompile(`^cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow$`)

// readMetadata decodes the JSON file at address if it mentions the key, and reports whether it does.
func readMetadata[T any](ctx context.Context, v volume, address, key string, into *T) (bool, error) {
	f, exists, err := v.stat(ctx, address)
	if err != nil {
		return false, readError(address, err)
	}
	if !exists || f.Size > maxMetadataBytes {
		return false, nil
	}
	r, err := f.Open(ctx)
	if err != nil {
		return false, err
	}
	defer r.Close()
	text := make([]byte, f.Size)
	if _, err := r.ReadAt(text, 0); err != nil || !bytes.Contains(text, []byte(`"`+key+`"`)) {
		return false, err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return false, fmt.Errorf("%q is damaged: %w", address, err)
	}
	return true, nil
}

// savedDataset returns the Dataset in a folder, or nil if its state.json is another program's.
func (t *tableFinder) savedDataset(ctx context.Context, root string) (*table, error) {
	var state struct {
		Files   []struct{ Filename string } `json:"_data_files"`
		Indices []json.RawMessage           `json:"_indices_data_files"`
	}
	if found, err := readMetadata(ctx, t.volume, root+datasetState, "_data_files", &state); !found {
		// Many programs keep a state.json, which may be private or changing. It must not stop a run.
		if errors.As(err, new(*ReadError)) && ctx.Err() == nil {
			if _, saved, statErr := t.stat(ctx, root+datasetInfo); !saved && (statErr == nil || denied(statErr)) {
				err = nil
			}
		}
		return nil, err
	}
	found := &table{format: "Hugging Face dataset", root: root, extension: ".arrow", flat: true, live: map[string]liveFile{}}
	for _, f := range state.Files {
		if !fs.ValidPath(f.Filename) || strings.Contains(f.Filename, "/") {
			return nil, fmt.Errorf("%q is damaged: %q is not a file's name", root+datasetState, f.Filename)
		}
		found.live[f.Filename] = liveFile{}
	}
	if len(state.Indices) > 0 {
		found.refusal = fmt.Errorf("cannot read the Hugging Face dataset at %q, since it selects its rows by indices; load it and save it again", root)
	}
	return found, nil
}

// withSplits applies the DatasetDicts that a search has entered. It adds each file's split as a partition, and
// drops splits left from an earlier save.
func (t *tableFinder) withSplits(ctx context.Context, l *listing, entries []entry) ([]entry, error) {
	splits := map[string][]string{}
	for _, base := range l.marked {
		if folder := l.address + base; slices.Contains(t.markers[folder], datasetSplits) {
			var record struct{ Splits []string }
			if _, err := readMetadata(ctx, t.volume, folder+datasetSplits, "splits", &record); err != nil {
				return nil, err
			}
			splits[folder] = record.Splits
		}
	}
	kept := entries[:0]
	for _, e := range entries {
		folder := parent(e.address)
		if names := splits[parent(folder)]; names != nil && t.byRoot[folder] != nil {
			if !slices.Contains(names, path.Base(folder)) {
				continue
			}
			e.Partitions = withPartition(e.Partitions, Partition{splitColumn, dataset.Value{Text: path.Base(folder)}})
		}
		kept = append(kept, e)
	}
	return kept, nil
}
