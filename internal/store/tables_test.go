package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const deltaStart = `{"protocol":{"minReaderVersion":3,"readerFeatures":["deletionVectors"]}}
{"metaData":{"schemaString":"{}","partitionColumns":["k"]}}
`

func deltaAdd(path, k string) string {
	return fmt.Sprintf(`{"add":{"path":%q,"partitionValues":{"k":%q}}}`+"\n", path, k)
}

func deltaCommit(table string, version int) string {
	return fmt.Sprintf("%s/_delta_log/%020d.json", table, version)
}

// sampleTables gives the content of each file.
var sampleTables = func() map[string]string {
	files := map[string]string{
		deltaCommit("lake/y=1", 0): deltaStart + deltaAdd("k=a/dead.parquet", "a") + deltaAdd("k=a/live.parquet", "a") + deltaAdd("k=b%2520c/p.parquet", "b c"),
		deltaCommit("lake/y=1", 1): `{"remove":{"path":"k=a/dead.parquet"}}` + "\n" + deltaAdd("k=wrong/j=1/p.parquet", "NULL") + deltaAdd("xy/p.parquet", ""),
		deltaCommit("lost/t", 0):   deltaStart + deltaAdd("k=a/p.parquet", "a") + deltaAdd("k=b/gone.parquet", "b"),
		deltaCommit("empty", 0):    deltaStart,
		deltaCommit("clone/t", 0):  deltaStart + deltaAdd("s3://other/p.parquet", "a"),
		deltaCommit("vectors", 0): deltaStart + deltaAdd("k=a/p.parquet", "a") +
			`{"add":{"path":"k=b/p.parquet","deletionVector":{"storageType":"u","pathOrInlineDv":"x","offset":1}}}`,

		"hf/dataset_dict.json":     `{"splits": ["train", "test"]}`,
		"hf/train/state.json":      `{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}`,
		"hf/test/state.json":       `{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}`,
		"hf/stale/state.json":      `{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}`,
		"hf-lost/state.json":       `{"_data_files": [{"filename": "gone.arrow"}]}`,
		"hf-cut/state.json":        `{"_data_files": [{"filena`,
		"hf-indices/state.json":    `{"_data_files": [], "_indices_data_files": [{"filename": "indices.arrow"}]}`,
		"plain/state.json":         `{"step": 5`,
		"plain/metadata/notes.txt": "",
	}
	for _, path := range strings.Fields(`lake/y=1/k=a/dead.parquet lake/y=1/k=a/live.parquet lake/y=1/k=a/uncommitted.parquet lake/y=1/k=b%20c/p.parquet
		lake/y=1/k=wrong/j=1/p.parquet lake/y=1/xy/p.parquet lake/y=1/new.csv lake/y=1/_change_data/cdc.parquet lake/y=2/p.parquet
		lake/y=1/metadata/v1.metadata.json lost/t/k=a/p.parquet empty/dead.parquet clone/p.parquet vectors/k=a/p.parquet vectors/k=b/p.parquet
		hf/train/data-00000-of-00001.arrow hf/train/data-00001-of-00002.arrow hf/train/cache-0123456789abcdef.arrow hf/train/dataset_info.json
		hf/test/data-00000-of-00001.arrow hf/stale/data-00000-of-00001.arrow hf-lost/p.arrow hf-cut/p.arrow hf-indices/indices.arrow
		download/iris-train.arrow download/cache-0123456789abcdef_00000_of_00002.arrow plain/p.parquet
		ice/t/metadata/00001-a.metadata.json ice/t/data/k=1/p.parquet hudi/.hoodie/hoodie.properties hudi/2024/p.parquet
		stream/_spark_metadata/0 stream/k=1/p.parquet paimon/manifest/manifest-list-01234567-0123-0123-0123-0123456789ab-0 paimon/bucket-0/p.parquet
		duck/ducklake-01234567-0123-0123-0123-0123456789ab.parquet`) {
		files[path] = path
	}
	return files
}()

var tableListings = map[string]string{
	"lake/y=1":              "k=a/live.parquet(y:1)(k:a) k=b%20c/p.parquet(y:1)(k:b c) k=wrong/j=1/p.parquet(y:1)(k:NULL) xy/p.parquet(y:1)(k:null)",
	"lake/**/{live,dead}.*": "y=1/k=a/live.parquet(y:1)(k:a)",
	"lake/*/p.parquet":      "y=2/p.parquet(y:2)",
	"lake/y=1/k=a":          "live.parquet(y:1)(k:a)",
	"lake/y=1/k=a*":         "k=a/live.parquet(y:1)(k:a)",
	"lake/y=1/xy/p.parquet": "p.parquet(y:1)(k:null)",
	"lake/y=1/new.csv":      "new.csv(y:1)",
	"lost/t/k=a":            "p.parquet(k:a)",
	"vectors/k=a":           "p.parquet(k:a)",
	"hf/train":              "data-00000-of-00001.arrow",
	"hf/train/*.arrow":      "data-00000-of-00001.arrow",
	"hf":                    "dataset_dict.json test/data-00000-of-00001.arrow(split:test) train/data-00000-of-00001.arrow(split:train)",
	"download":              "iris-train.arrow",
	"plain":                 "metadata/notes.txt p.parquet state.json",
}

var tableRefusals = map[string]string{
	"lake/y=1/k=a/dead.parquet":             "not a live file of the Delta table",
	"lake/y=1/k=a/uncommitted.parquet":      "not a live file of the Delta table",
	"lake/y=1/k=a/dead*":                    "no live files of the Delta table",
	"lake/y=1/_change_data":                 "no live files of the Delta table",
	"lost":                                  `lacks its live file "k=b/gone.parquet"`,
	"lost/t/*/*.parquet":                    `lacks its live file "k=b/gone.parquet"`,
	"empty":                                 "no live files of the Delta table",
	"clone":                                 "shallow clone",
	"vectors":                               "deletion vectors",
	"vectors/k=b/p.parquet":                 "deletion vectors",
	"hf/train/cache-0123456789abcdef.arrow": "not a live file of the Hugging Face dataset",
	"hf-lost":                               `lacks its live file "gone.arrow"`,
	"hf-cut":                                "damaged",
	"hf-indices":                            "indices",
	"ice":                                   "Iceberg",
	"ice/t/data":                            "Iceberg",
	"ice/t/data/*/*.parquet":                "Iceberg",
	"ice/t/data/k=1/p.parquet":              "Iceberg",
	"hudi":                                  "Hudi",
	"hudi/2024":                             "Hudi",
	"stream":                                "_spark_metadata",
	"stream/k=1":                            "_spark_metadata",
	"paimon/bucket-0":                       "Paimon",
	"duck":                                  "DuckLake",
}

// checkTables is the behaviour that local folders and S3 share.
func checkTables(t *testing.T, prefix string, put func(path, content string)) {
	for path, content := range sampleTables {
		put(prefix+path, content)
	}
	for input, want := range tableListings {
		files, err := List(t.Context(), []string{prefix + input})
		if got := describe(files); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", input, got, err, want)
		}
	}
	for input, want := range tableRefusals {
		if files, err := List(t.Context(), []string{prefix + input}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", input, describe(files), err, want)
		}
	}
	if _, err := ListOutputs(t.Context(), []string{prefix + "hudi/2024/p.parquet"}); err != nil {
		t.Errorf("an output inside a table gave %v", err)
	}
}

func TestTables(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	checkTables(t, "", func(path, content string) { write(t, path, content) })

	write(t, deltaCommit("split", 0), deltaStart+deltaAdd("k=a/live.parquet", "z"))
	write(t, "elsewhere/live.parquet", "")
	write(t, "elsewhere/dead.parquet", "")
	check(t, os.Mkdir("links", 0o777))
	for link, target := range map[string]string{"links/into": "../lake/y=1/k=a", "split/k=a": "../elsewhere"} {
		check(t, os.Symlink(target, link))
	}
	t.Chdir("lake/y=1/k=a")
	for input, want := range map[string]string{
		".": "live.parquet(k:a)", "*": "live.parquet(k:a)", root + "/links": "into/live.parquet(k:a)",
		root + "/links/into": "live.parquet(k:a)", root + "/split": "k=a/live.parquet(k:z)",
	} {
		files, err := List(t.Context(), []string{input})
		if got := describe(files); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestCommitBetweenTheSearchAndTheLog(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, deltaCommit("t", 0), deltaStart+deltaAdd("old.parquet", "a"))
	write(t, "t/old.parquet", "old")
	found, err := listLocal(t.Context(), "t")
	check(t, err)
	write(t, "t/new.parquet", "new")
	write(t, deltaCommit("t", 1), `{"remove":{"path":"old.parquet"}}`+deltaAdd("new.parquet", "b"))
	entries, err := newTableFinder(disk{}).liveEntries(t.Context(), found)
	if err != nil || len(entries) != 1 {
		t.Fatalf("got %v, %v", entries, err)
	}
	if content, err := readAll(t.Context(), entries[0].File); err != nil || content != "new" || entries[0].Partitions[0].Value.Text != "b" {
		t.Errorf("%+v holds %q, %v", entries[0], content, err)
	}
}
