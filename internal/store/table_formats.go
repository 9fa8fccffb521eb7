package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/store/delta"
)

const deltaLog = "_delta_log"

// refusedFormat is a kind of table whose live files cannot be told from its dead ones.
type refusedFormat struct {
	name   string
	marker string         // a folder in the table's root
	proof  *regexp.Regexp // a file in that folder, where the folder's name alone could be chance
	reader string         // how Spark reads it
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
func (t *tables) recognise(ctx context.Context, folder string) (*table, error) {
	markers := t.markers[folder]
	if slices.Contains(markers, deltaLog) {
		return t.deltaTable(ctx, folder)
	}
	for _, format := range refusedFormats {
		if !slices.Contains(markers, format.marker) {
			continue
		}
		if format.proof != nil {
			files, err := t.children(ctx, folder+format.marker+"/", listingPage)
			if err != nil && !denied(err) {
				return nil, readError(folder+format.marker, err)
			}
			if !slices.ContainsFunc(files, func(f File) bool { return format.proof.MatchString(f.Base) }) {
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

// refuseByName recognises DuckLake, whose records are in a database and leave no marker.
func refuseByName(f File) error {
	if f.Named || !duckLakeFile.MatchString(f.Path[len(parent(f.Path)):]) {
		return nil
	}
	return fmt.Errorf("cannot read the DuckLake table that %q belongs to, since its folder may hold deleted rows; "+
		"export it to plain Parquet, as with DuckDB's COPY NAME TO 'OUT.parquet'", f.Path)
}

func (t *tables) deltaTable(ctx context.Context, root string) (*table, error) {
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
	wayOut := ""
	if _, unsupported := errors.AsType[delta.Unsupported](err); unsupported {
		wayOut = `; export it to plain Parquet, as with spark.read.format("delta").load(TABLE).write.parquet(OUT)`
	}
	return fmt.Errorf("cannot read the Delta table at %q: %w%s", root, err, wayOut)
}
