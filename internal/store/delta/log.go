package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// action is a line of a commit or a row of a checkpoint. At most one field is set.
type action struct {
	Add, Remove *fileAction
	Protocol    *protocol
	Metadata    *metadata `json:"metaData"`
	Sidecar     *struct{ Path string }
}

type fileAction struct {
	Path            string
	PartitionValues textMap
	DeletionVector  deletionVector
}

// deletionVector identifies a deletion vector. It is zero for none.
type deletionVector struct {
	StorageType, PathOrInlineDv string
	Offset                      int64
}

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

type metadata struct {
	SchemaString     string
	PartitionColumns []string
	Configuration    textMap
}

// checkpointColumns are the columns that fill an action. The statistics, which are most of a
// checkpoint, are left unread.
var checkpointColumns = []string{
	"add.path", "add.partitionValues", "add.deletionVector", "protocol", "sidecar.path",
	"metaData.schemaString", "metaData.partitionColumns", "metaData.configuration",
}

// textMap is a JSON object, or the list of entries that Arrow makes of a map. A null is empty text.
type textMap map[string]string

func (m *textMap) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, (*map[string]string)(m))
	}
	var entries []struct{ Key, Value string }
	err := json.Unmarshal(text, &entries)
	*m = make(textMap, len(entries))
	for _, entry := range entries {
		(*m)[entry.Key] = entry.Value
	}
	return err
}

// read returns the actions of one log file.
func (l Log) read(ctx context.Context, name string) ([]action, error) {
	from, err := l.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	var actions []action
	if content := io.NewSectionReader(from, 0, from.Size()); strings.HasSuffix(name, ".json") {
		actions, err = appendActions(nil, content)
	} else {
		actions, err = readCheckpoint(ctx, content)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("the log file %q: %w", name, err)
	case from.Size() == 0:
		return nil, fmt.Errorf("the log file %q is empty", name)
	}
	return actions, nil
}

func appendActions(actions []action, lines io.Reader) ([]action, error) {
	for decoder := json.NewDecoder(lines); ; {
		var a action
		// A network error may wrap io.EOF, so errors.Is would mistake it for the end.
		if err := decoder.Decode(&a); err == io.EOF {
			return actions, nil
		} else if err != nil {
			return nil, err
		}
		if a != (action{}) {
			actions = append(actions, a)
		}
	}
}

// readCheckpoint converts rows to JSON, so that commits and checkpoints share one decoder.
func readCheckpoint(ctx context.Context, content *io.SectionReader) (actions []action, err error) {
	// Arrow's reader panics on some damaged files.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it cannot be decoded: %v", cause)
		}
	}()
	parquet, err := file.NewParquetReader(content)
	if err != nil {
		return nil, err
	}
	var leaves []int
	for i := range parquet.MetaData().Schema.NumColumns() {
		leaf := parquet.MetaData().Schema.Column(i).Path() + "."
		if slices.ContainsFunc(checkpointColumns, func(column string) bool { return strings.HasPrefix(leaf, column+".") }) {
			leaves = append(leaves, i)
		}
	}
	if leaves == nil {
		return nil, nil // a missing column is null, so a part may hold only other actions
	}
	table, err := pqarrow.NewFileReader(parquet, pqarrow.ArrowReadProperties{BatchSize: 4096}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	batches, err := table.GetRecordReader(ctx, leaves, nil)
	if err != nil {
		return nil, err
	}
	defer batches.Release()
	var lines bytes.Buffer
	var rows int64
	for ctx.Err() == nil && batches.Next() {
		if err := array.RecordToJSON(batches.RecordBatch(), &lines); err != nil {
			return nil, err
		}
		if actions, err = appendActions(actions, &lines); err != nil {
			return nil, err
		}
		rows += batches.RecordBatch().NumRows()
	}
	if batches.Err() == nil && rows != parquet.NumRows() {
		return nil, fmt.Errorf("it gave %d of its %d rows", rows, parquet.NumRows())
	}
	return actions, batches.Err()
}

var (
	commitName = regexp.MustCompile(`^(\d{20})\.json$`)
	// A checkpoint is one classic file, numbered parts and their count, or one file with a UUID.
	checkpointName = regexp.MustCompile(`^(\d{20})\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:parquet|json))$`)
)

// latestSegment names the files of the newest complete checkpoint, if any, and the commits after it.
// It does not need _last_checkpoint, which may be stale, since it has the whole listing.
func latestSegment(sizes map[string]int64) (checkpoint, commits []string, err error) {
	type partSet struct{ version, count int64 }
	parts := map[partSet][]string{}
	restored, latest := int64(-1), int64(-1)
	for name, size := range sizes {
		if match := commitName.FindStringSubmatch(name); match != nil {
			latest = max(latest, number(match[1]))
		}
		match := checkpointName.FindStringSubmatch(name)
		if match == nil || size == 0 {
			continue
		}
		set, names := partSet{number(match[1]), number(match[2])}, []string{name}
		if set.count > 1 {
			parts[set] = append(parts[set], name)
			names = parts[set]
		}
		latest = max(latest, set.version)
		if int64(len(names)) >= set.count && set.version > restored {
			restored, checkpoint = set.version, names
		}
	}
	if latest < 0 {
		return nil, nil, errors.New("its log has no commits")
	}
	for version := restored; version < latest; version++ {
		name := fmt.Sprintf("%020d.json", version+1)
		if _, found := sizes[name]; !found {
			return nil, nil, fmt.Errorf("its log lacks %s, and no complete checkpoint covers it", name)
		}
		commits = append(commits, name)
	}
	slices.Sort(checkpoint)
	return checkpoint, commits, nil
}

// number reads digits. None give 0, and too many give the largest number.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
