package ingest

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/short"
	"plabatch/internal/store"
)

func samples() (contents [][]byte) {
	for _, path := range must(filepath.Glob("testdata/*/*")) {
		contents = append(contents, must(os.ReadFile(path)))
	}
	return contents
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// survive reads a file in every way, and checks that this takes little memory and that errors name the file.
func survive(t *testing.T, path string, content []byte) {
	check(os.WriteFile(path, content, 0o600))
	files, before := must(store.List(t.Context(), []string{path})), allocated()
	in, err := InferSchema(t.Context(), pool, dirty{}, files, Request{})
	if err == nil {
		_, err = in.Load(t.Context(), pool, dirty{})
		if err == nil {
			err = streamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Keep: names("*")}, func(*Batch) error { return nil })
		}
		if err != nil {
			// Damage can pass for a wrong value or column, so any code will do.
			wantError(t, err, cmp.Or(finding.CodeOf(err), finding.BadFile), path)
		}
	}
	if used := allocated() - before; used > 192<<20 {
		t.Errorf("a file of %d bytes took %d bytes of memory, and gave %v", len(content), used, err)
	}
}

func mutate(random *rand.Rand, content []byte) []byte {
	content = slices.Clone(content)
	for range 1 + random.IntN(3) {
		switch at := random.IntN(len(content)); random.IntN(4) {
		case 0:
			content[at] ^= 1 << random.IntN(8)
		case 1:
			content[at] = byte(random.Uint32())
		case 2:
			copy(content[at:], "\xfe\xff\xff\xff\x07") // a huge count as a varint
		default:
			copy(content[at&^3:], "\xff\xff\xff\x7f")
		}
	}
	return content
}

func TestRandomDamage(t *testing.T) {
	random, path := rand.New(rand.NewPCG(4, 5)), filepath.Join(t.TempDir(), "damaged")
	for _, content := range samples() {
		for range short.Rounds(60) {
			survive(t, path, mutate(random, content))
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, content := range samples() {
		f.Add(content)
	}
	path := filepath.Join(f.TempDir(), "damaged")
	f.Fuzz(func(t *testing.T, content []byte) { survive(t, path, content) })
}

func TestChecksumsAreVerified(t *testing.T) {
	content := must(os.ReadFile("testdata/writers/checksums.parquet"))
	content[bytes.Index(content, []byte("row number 0077"))] = 'R'
	files := single(t, content)
	_, _, err := tryLoad(t, files, Request{ID: "id"})
	wantError(t, err, finding.BadFile, "data.parquet", `"id"`, "checksum")

	reader := must(files[0].Open(t.Context()))
	defer reader.Close()
	_, err = columnar.CheckParquet(reader)
	wantError(t, err, finding.BadFile, "checksum")
}

func TestOwnPanicIsNotCalledDamage(t *testing.T) {
	defer func() { wantEqual(t, recover(), any("a bug")) }()
	s := source{File: single(t, []byte("x"))[0]}
	t.Error(each(t.Context(), nil, 1, func(int) error { return s.read(t.Context(), func(*openFile) error { panic("a bug") }) }))
}
