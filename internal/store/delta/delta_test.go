package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const (
	version1 = `{"protocol":{"minReaderVersion":1}}` + "\n"
	byK      = `{"metaData":{"schemaString":"{}","partitionColumns":["k"]}}` + "\n"
	uuid     = "80a083e8-7026-4e79-81be-64bd76c43a11"
)

type memoryReader struct{ *strings.Reader }

func (memoryReader) Close() error { return nil }

// logFiles is the content of a log's files.
type logFiles map[string]string

func (files logFiles) log() Log {
	l := Log{Table: "/lake/my table/", Sizes: map[string]int64{}, Open: func(_ context.Context, name string) (Reader, error) {
		if content, found := files[name]; found {
			return memoryReader{strings.NewReader(content)}, nil
		}
		return nil, fs.ErrNotExist
	}}
	for name, content := range files {
		l.Sizes[name] = int64(len(content))
	}
	return l
}

func (f File) String() string { return fmt.Sprintf("{%s %v %v}", f.Path, f.Partitions, f.DeletedRows) }

// describe gives the live files, or the error.
func (files logFiles) describe(t *testing.T) string {
	live, err := files.log().Files(t.Context())
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(live)
}

func named(version int, ending string) string { return fmt.Sprintf("%020d.%s", version, ending) }

// asParquet writes actions in a checkpoint's schema. Maps are given as lists of entries.
func asParquet(t *testing.T, lines ...string) string {
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32
	field := func(name string, kind arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: kind, Nullable: true}
	}
	group := func(name string, fields ...arrow.Field) arrow.Field { return field(name, arrow.StructOf(fields...)) }
	schema := arrow.NewSchema([]arrow.Field{
		group("add", field("path", text), field("partitionValues", arrow.MapOf(text, text)), field("stats", text),
			group("deletionVector", field("storageType", text), field("pathOrInlineDv", text), field("offset", number))),
		group("remove", field("path", text)),
		group("metaData", field("id", text), field("schemaString", text), field("partitionColumns", arrow.ListOf(text)), field("configuration", arrow.MapOf(text, text))),
		group("protocol", field("minReaderVersion", number), field("readerFeatures", arrow.ListOf(text))),
		group("sidecar", field("path", text)),
	}, nil)
	return inSchema(t, schema, lines...)
}

func inSchema(t *testing.T, schema *arrow.Schema, lines ...string) string {
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{"[" + strings.Join(lines, ",") + "]"})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := pqarrow.WriteTable(table, &out, 4, nil, pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// The reference is a plain set, which each commit changes.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		files, live := logFiles{named(0, "json"): version1 + byK}, map[string]string{}
		for version := 1; version < 25; version++ {
			commit := `{"commitInfo":{"operation":"WRITE"}}` + "\n"
			for _, n := range random.Perm(12)[:3] {
				path := fmt.Sprintf("f%02d", n)
				if _, found := live[path]; found {
					commit += fmt.Sprintf(`{"remove":{"path":%q}}`+"\n", path)
					delete(live, path)
				} else {
					live[path] = fmt.Sprint(version)
					commit += fmt.Sprintf(`{"add":{"path":%q,"partitionValues":{"k":%q}}}`+"\n", path, live[path])
				}
			}
			files[named(version, "json")] = commit
			if random.IntN(10) > 0 {
				continue
			}
			var adds []string
			for path, k := range live {
				adds = append(adds, fmt.Sprintf(`{"add":{"path":%q,"stats":"{}","partitionValues":[{"key":"k","value":%q}]}}`, path, k))
			}
			adds = append(adds, `{"remove":{"path":"f00"}}`)
			files = logFiles{} // as the log's clean-up does
			switch sidecar := `{"sidecar":{"path":"s%201.parquet"}}`; random.IntN(4) {
			case 0:
				files[named(version, "checkpoint.parquet")] = asParquet(t, append(adds, version1, byK)...)
			case 1:
				files[named(version, "checkpoint.0000000001.0000000002.parquet")] = asParquet(t, version1, byK)
				files[named(version, "checkpoint.0000000002.0000000002.parquet")] = asParquet(t, adds...)
			case 2:
				files[named(version, "checkpoint."+uuid+".parquet")], files["_sidecars/s 1.parquet"] = asParquet(t, version1, byK, sidecar), asParquet(t, adds...)
			case 3:
				files[named(version, "checkpoint."+uuid+".json")], files["_sidecars/s 1.parquet"] = version1+byK+sidecar, asParquet(t, adds...)
			}
		}
		files[named(24, "checkpoint.0000000001.0000000003.parquet")] = "one part of three"
		files[named(24, "crc")], files["_last_checkpoint"] = "other", `{"version":3}`
		want := []File{}
		for _, path := range slices.Sorted(maps.Keys(live)) {
			want = append(want, File{Path: path, Partitions: []Partition{{"k", live[path]}}})
		}
		if got := files.describe(t); got != fmt.Sprint(want) {
			t.Errorf("seed %d: got %s, want %v", seed, got, want)
		}
	}
}

func TestLogs(t *testing.T) {
	const (
		vector  = `"deletionVector":{"storageType":"u","pathOrInlineDv":"x","offset":1}`
		mapped  = `{"metaData":{"schemaString":"{}","configuration":{"delta.columnMapping.mode":"name"}}}`
		version = `{"protocol":{"minReaderVersion":%d,"readerFeatures":[%s]}}`
	)
	commits := func(contents ...string) logFiles {
		files := logFiles{named(0, "json"): version1 + `{"metaData":{"schemaString":"{}"}}`}
		for i, content := range contents {
			files[named(i+1, "json")] = content
		}
		return files
	}
	for name, c := range map[string]struct {
		files logFiles
		want  string
	}{
		"escaped paths":    {commits(`{"add":{"path":"k=a%253Ab/p%20q+"}}`), "[{k=a%3Ab/p q+ [] false}]"},
		"absolute paths":   {commits(`{"add":{"path":"a"}}{"add":{"path":"file:/lake/my%20table/b"}}`, `{"remove":{"path":"file:///lake/my%20table/a"}}`), "[{b [] false}]"},
		"a path elsewhere": {commits(`{"add":{"path":"file:/lake/other/a"}}`), "outside its folder"},
		"a path above":     {commits(`{"add":{"path":"a/../../b"}}`), "outside its folder"},
		"a vector added":   {commits(`{"add":{"path":"a"}}`, `{"add":{"path":"a",`+vector+`}}{"remove":{"path":"a"}}`), "[{a [] true}]"},
		"a vector purged":  {commits(`{"add":{"path":"a",`+vector+`}}`, `{"remove":{"path":"a",`+vector+`}}{"add":{"path":"b"}}`), "[{b [] false}]"},
		"live twice":       {commits(`{"add":{"path":"a"}}`, `{"add":{"path":"a",`+vector+`}}`), "live twice"},
		"a vector in a checkpoint": {
			logFiles{named(5, "checkpoint.parquet"): asParquet(t, version1, byK, `{"add":{"path":"a","partitionValues":[{"key":"k","value":null}],`+vector+`}}`)},
			"[{a [{k }] true}]",
		},
		"column mapping":            {commits(fmt.Sprintf(version, 2, "") + mapped), "column mapping"},
		"column mapping, a feature": {commits(fmt.Sprintf(version, 3, `"columnMapping"`) + mapped), "column mapping"},
		"column mapping, unused":    {commits(fmt.Sprintf(version, 3, `"columnMapping","timestampNtz"`)), "[]"},
		"column mapping, not valid": {commits(mapped), "[]"},
		"an unknown feature":        {commits(fmt.Sprintf(version, 3, `"catalogManaged"`)), `the reader feature "catalogManaged"`},
		"a later version":           {commits(fmt.Sprintf(version, 4, "")), "reader version 4"},
		"no commits":                {logFiles{}, "no commits"},
		"no start":                  {logFiles{named(1, "json"): version1 + byK}, "lacks " + named(0, "json")},
		"a gap":                     {logFiles{named(0, "json"): version1 + byK, named(1e15, "json"): byK}, "lacks " + named(1, "json")},
		"no metadata":               {logFiles{named(0, "json"): version1}, "damaged"},
		"a commit cut short":        {commits(`{"remove":{"pa`), named(1, "json")},
		"an empty commit":           {commits(""), "is empty"},
		"a lost sidecar":            {logFiles{named(1, "checkpoint."+uuid+".json"): version1 + byK + `{"sidecar":{"path":"s"}}`}, "does not exist"},
		"a damaged checkpoint":      {logFiles{named(1, "checkpoint.parquet"): "PAR1"}, named(1, "checkpoint.parquet")},
	} {
		if got := c.files.describe(t); !strings.Contains(got, c.want) || c.want[0] == '[' && got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

type brokenReader struct{ Reader }

func (brokenReader) ReadAt([]byte, int64) (int, error) { return 0, fmt.Errorf("no answer: %w", io.EOF) }

func TestBrokenConnectionIsNotTheEndOfACommit(t *testing.T) {
	l := logFiles{named(0, "json"): version1 + byK, named(1, "json"): `{"add":{"path":"a"}}`}.log()
	open := l.Open
	l.Open = func(ctx context.Context, name string) (Reader, error) {
		r, err := open(ctx, name)
		if name == named(1, "json") {
			r = brokenReader{r}
		}
		return r, err
	}
	if files, err := l.Files(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestCheckpointPartWithOnlyOtherActions(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "txn", Type: arrow.StructOf(arrow.Field{Name: "appId", Type: arrow.BinaryTypes.String})}}, nil)
	files := logFiles{
		named(1, "checkpoint.0000000001.0000000002.parquet"): asParquet(t, version1, byK, `{"add":{"path":"a"}}`),
		named(1, "checkpoint.0000000002.0000000002.parquet"): inSchema(t, schema, `{"txn":{"appId":"job"}}`),
	}
	if got := files.describe(t); got != "[{a [{k }] false}]" {
		t.Errorf("got %s", got)
	}
}

func TestDamagedCheckpointDoesNotCrash(t *testing.T) {
	sound := asParquet(t, version1, byK, `{"add":{"path":"a","partitionValues":[{"key":"k","value":"1"}]}}`)
	refused := 0
	for at := 0; at < len(sound); at += 3 {
		damaged := []byte(sound)
		damaged[at] ^= 1 << (at % 8)
		if _, err := (logFiles{named(1, "checkpoint.parquet"): string(damaged)}).log().Files(t.Context()); err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
