package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(content), 0o666))
}

func listOne(t testing.TB, input string) File {
	t.Helper()
	files, err := List(t.Context(), []string{input})
	check(t, err)
	if len(files) != 1 {
		t.Fatalf("%q has %d files", input, len(files))
	}
	return files[0]
}

func readAll(ctx context.Context, f File) (string, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content := make([]byte, r.Size())
	_, err = r.ReadAt(content, 0)
	return string(content), err
}

func contentOf(t testing.TB, input string) string {
	t.Helper()
	content, err := readAll(t.Context(), listOne(t, input))
	check(t, err)
	return content
}

// describe gives each file's name, then its partitions in brackets.
func describe(files []File) string {
	var words []string
	for _, f := range files {
		word := f.Name
		for _, p := range f.Partitions {
			if p.Value.Null {
				p.Value.Text = "null"
			}
			word += "(" + p.Column + ":" + p.Value.Text + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// sampleTree and sampleListings are shared with S3, which must give the same.
var sampleTree = strings.Fields(`a/x.pq a/sub/y.pq a/sub.pq a/_SUCCESS a/.x.crc a/_tmp/z.pq a/m.pq.rejected b/x.pq b/w.arrow
	c/a/x.pq odd[1]/f[2].pq odd[1]/f2.pq h/y=1/s=a%2Fb+c/p h/y=2/s=__HIVE_DEFAULT_PARTITION__/p r=9/d/k=1/p
	n/_day=0/y=NULL/p n/_day=1/y=%4EULL/p n/_temporary/y=1/p n/_day=1/p._COPYING_`)

var sampleListings = map[string]string{
	"a":                "sub.pq sub/y.pq x.pq",
	"a/":               "sub.pq sub/y.pq x.pq",
	"b a":              "w.arrow b/x.pq sub.pq sub/y.pq a/x.pq",
	"a/x.pq a a/*.pq":  "x.pq sub.pq sub/y.pq",
	"a/_SUCCESS":       "_SUCCESS",
	"a/m.pq.rejected":  "m.pq.rejected",
	"a/_tmp":           "z.pq",
	"a/_t*/*":          "_tmp/z.pq",
	"a/*":              "sub.pq sub/y.pq x.pq",
	"a/**":             "sub.pq sub/y.pq x.pq",
	"a/**/y.pq":        "sub/y.pq",
	"**/x.pq":          "a/x.pq b/x.pq c/a/x.pq",
	"?/x.pq":           "a/x.pq b/x.pq",
	"b/*.{arrow,none}": "w.arrow",
	"odd[1]/f[2].pq":   "f[2].pq",
	"odd[1]/f[23].pq":  "f2.pq",
	"odd[1]":           "f2.pq f[2].pq",
	"h":                "y=1/s=a%2Fb+c/p(y:1)(s:a/b+c) y=2/s=__HIVE_DEFAULT_PARTITION__/p(y:2)(s:null)",
	"h/y=1":            "s=a%2Fb+c/p(y:1)(s:a/b+c)",
	"h/y=1/*/p":        "s=a%2Fb+c/p(y:1)(s:a/b+c)",
	"n":                "_day=0/y=NULL/p(_day:0)(y:null) _day=1/y=%4EULL/p(_day:1)(y:NULL)",
	"n/*=0":            "_day=0/y=NULL/p(_day:0)(y:null)",
	"r=9/d":            "k=1/p(k:1)",
	"r=9/d/k=1/p":      "p(r:9)(k:1)",
}

func checkListings(t *testing.T, prefix string) {
	for inputs, want := range sampleListings {
		files, err := List(t.Context(), strings.Fields(prefix+strings.ReplaceAll(inputs, " ", " "+prefix)))
		if got := describe(files); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", inputs, got, err, want)
		}
		for _, f := range files {
			if content, err := readAll(t.Context(), f); err != nil || prefix+content != f.Path {
				t.Errorf("%s: %s holds %q, %v", inputs, f.Path, content, err)
			}
			if named := slices.Contains(strings.Fields(inputs), strings.TrimPrefix(f.Path, prefix)); f.Named != named || !strings.HasSuffix(f.Name, f.Base) {
				t.Errorf("%s: got %+v", inputs, f)
			}
		}
	}
	for _, input := range []string{"none", "a/*.none", "none/*", "a/[", "a/su"} {
		if _, err := List(t.Context(), []string{prefix + "b", prefix + input}); err == nil || !strings.Contains(err.Error(), strings.TrimSuffix(input, "*")) {
			t.Errorf("%s: got %v", input, err)
		}
	}
}

func TestList(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	for _, path := range sampleTree {
		write(t, path, path)
	}
	checkListings(t, "")
	checkListings(t, root+"/")

	files, err := List(t.Context(), []string{"a/x.pq", "./c/a/x.pq", "b/../b/x.pq", root + "/b/x.pq"})
	if got, want := describe(files), filepath.Base(root)+"/a/x.pq c/a/x.pq b/x.pq"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestListFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"data/day=5/p", "elsewhere/q", "sibling"} {
		write(t, path, path)
	}
	for link, target := range map[string]string{
		"data/current": "day=5", "data/more": "../elsewhere", "data/up": "..", "data/day=5/self": ".", "elsewhere/back": "../data",
	} {
		check(t, os.Symlink(target, link))
	}
	check(t, os.Link("data/day=5/p", "data/copy"))
	check(t, unix.Mkfifo("data/pipe", 0o600))
	files, err := List(t.Context(), []string{"data", "elsewhere/q"})
	if got, want := describe(files), "copy day=5/p(day:5) more/q"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}

	check(t, os.Symlink("gone", "data/broken"))
	if _, err := List(t.Context(), []string{"data"}); err == nil || !strings.Contains(err.Error(), "data/broken") {
		t.Errorf("a broken link gave %v", err)
	}
	listOne(t, "data/**/q")
}

func TestPipes(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	fifo, content := filepath.Join(t.TempDir(), "pipe"), strings.Repeat("stream", 100_000)
	check(t, unix.Mkfifo(fifo, 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := List(ctx, []string{fifo}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a pipe without a writer gave %v", err)
	}
	go func() { _ = os.WriteFile(fifo, []byte(content), 0) }()
	if contentOf(t, fifo) != content {
		t.Error("the pipe's content differs")
	}

	r, w, err := os.Pipe()
	check(t, err)
	defer func(old *os.File) { os.Stdin = old }(os.Stdin)
	os.Stdin = r
	go func() {
		_, _ = w.WriteString(content)
		w.Close()
	}()
	files, err := List(t.Context(), []string{"-", "-"})
	check(t, err)
	for range 2 {
		if got, err := readAll(t.Context(), files[0]); err != nil || got != content || len(files) != 1 {
			t.Errorf("standard input gave %d files, %d bytes, %v", len(files), len(got), err)
		}
	}
	if left := namesIn(t, scratch); left != "" {
		t.Errorf("left %s", left)
	}
}

func TestChangedFileIsReadError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	write(t, path, "0123456789")
	f := listOne(t, path)
	r, err := f.Open(t.Context())
	check(t, err)
	defer r.Close()
	for offset, want := range map[int64]int{-1: 0, 8: 2, 10: 0, 11: 0} {
		if n, err := r.ReadAt(make([]byte, 4), offset); n != want || !errors.Is(err, io.EOF) {
			t.Errorf("at %d: got %d, %v", offset, n, err)
		}
	}
	check(t, os.Truncate(path, 3))
	_, reading := r.ReadAt(make([]byte, 4), 2)
	_, opening := f.Open(t.Context())
	for _, err := range []error{reading, opening} {
		if _, ok := errors.AsType[*ReadError](err); !ok || !errors.Is(err, ErrChanged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestRewriteAtTheSameSizeIsReadError(t *testing.T) {
	path, old := filepath.Join(t.TempDir(), "f"), time.Now().Add(-time.Hour)
	tag := func(name, value string) error {
		if err := unix.Setxattr(path, name, []byte(value), 0); !errors.Is(err, unix.ENOTSUP) {
			return err
		}
		return nil
	}
	for name, c := range map[string]struct {
		change func() error
		want   error
	}{
		"rewritten": {func() error { return os.WriteFile(path, []byte("after!"), 0) }, ErrChanged},
		"rewritten with its old time": {func() error {
			return errors.Join(os.WriteFile(path, []byte("after!"), 0), os.Chtimes(path, old, old))
		}, ErrChanged},
		"linked by a backup":                  {func() error { return os.Link(path, path+".backup") }, nil},
		"made private":                        {func() error { return os.Chmod(path, 0o600) }, nil},
		"given an attribute":                  {func() error { return tag("user.new", "1") }, nil},
		"given another value of an attribute": {func() error { return tag("user.old", "2") }, nil},
		"rewritten and given an attribute": {func() error {
			return errors.Join(os.WriteFile(path, []byte("after!"), 0), tag("user.new", "2"))
		}, ErrChanged},
	} {
		write(t, path, "before")
		check(t, errors.Join(os.Chtimes(path, old, old), tag("user.old", "1")))
		f := listOne(t, path)
		r, err := f.Open(t.Context())
		check(t, err)
		time.Sleep(20 * time.Millisecond) // file times move in ticks
		check(t, c.change())
		_, reading := r.ReadAt(make([]byte, 4), 0)
		_, reopening := readAll(t.Context(), f)
		if !errors.Is(reading, c.want) || !errors.Is(reopening, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, reading, reopening, c.want)
		}
		check(t, errors.Join(r.Close(), os.Remove(path)))
	}
}

func TestNamesAreUTF8(t *testing.T) {
	t.Chdir(t.TempDir())
	if os.Mkdir("\xe0", 0o777) != nil {
		t.Skip("the file system takes only UTF-8 names")
	}
	for _, path := range []string{"\xe0/f", "b/f", "b/caf\xe9 é\uFFFD", "b/k\xff=v\xfe/p"} {
		write(t, path, path)
	}
	files, err := List(t.Context(), []string{"\xe0", "b"})
	if got, want := describe(files), `\xe0/f caf\xe9 é`+"\uFFFD"+` b/f k\xff=v\xfe/p(k%FF:v%FE)`; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, f := range files {
		if content, err := readAll(t.Context(), f); err != nil || content != f.Path || !strings.HasSuffix(f.Name, f.Base) {
			t.Errorf("%+v holds %q, %v", f, content, err)
		}
	}
	write(t, "\xe0/\xe9", "")
	write(t, "\xe0/"+`\xe9`, "")
	if _, err := List(t.Context(), []string{"\xe0"}); err == nil || !strings.Contains(err.Error(), "same name") {
		t.Errorf("two files of one name gave %v", err)
	}
}

func TestDigestIsOfTheContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for _, size := range []int{0, 1, 256 << 10, 256<<10 + 1, 1_000_000} {
		content := noise(size)
		write(t, path, content)
		got, err := listOne(t, path).Digest(t.Context())
		if want := fmt.Sprintf("%x", xxh3.HashString128(content).Bytes()); err != nil || got != want {
			t.Errorf("%d bytes: got %s, %v; want %s", size, got, err, want)
		}
	}
}

type memoryReader struct{ *bytes.Reader }

func (memoryReader) Close() error { return nil }

func TestHasKey(t *testing.T) {
	var out bytes.Buffer
	column := schema.NewInt32Node(PredictionsKey, parquet.Repetitions.Required, -1)
	writer := parquetfile.NewParquetWriter(&out, schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{column}, -1)))
	check(t, errors.Join(writer.AppendKeyValueMetadata(ModelsKey, "{}"), writer.Close()))
	has := func(content []byte, key string) bool { return HasKey(memoryReader{bytes.NewReader(content)}, key) }
	if !has(out.Bytes(), ModelsKey) || has(out.Bytes(), PredictionsKey) {
		t.Error("a key was missed, or a column's name taken for one")
	}
	for at := range out.Len() {
		if has(out.Bytes()[:at], ModelsKey) {
			t.Errorf("found the key in the first %d bytes", at)
		}
		for _, flip := range []byte{1, 0x10, 0xff} {
			damaged := bytes.Clone(out.Bytes())
			if damaged[at] ^= flip; has(damaged, PredictionsKey) {
				t.Errorf("damage at %d made a key", at)
			}
		}
	}
}

func FuzzPartitions(f *testing.F) {
	f.Add("a=1/b=%2F/a=2/c=3", "site", "a/b=c+%")
	f.Add("=/a==/%=%zz/%ff=\xff/", "é", "")
	f.Fuzz(func(t *testing.T, path, column, value string) {
		seen := map[string]bool{}
		for _, p := range partitions(path) {
			if p.Column == "" || seen[p.Column] || !utf8.ValidString(p.Column) || !utf8.ValidString(p.Value.Text) {
				t.Errorf("%q gave %+v", path, p)
			}
			seen[p.Column] = true
		}
		if column == "" || slices.Contains(nullPartitions, value) || !utf8.ValidString(column) || !utf8.ValidString(value) {
			return
		}
		escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
		found := partitions(path + "/" + escape(column) + "=" + escape(value) + "/file=name")
		if last := found[len(found)-1]; last.Column != column || last.Value.Text != value || last.Value.Null {
			t.Errorf("%q=%q came back as %+v", column, value, last)
		}
	})
}

func BenchmarkDigest(b *testing.B) {
	path := filepath.Join(b.TempDir(), "f")
	write(b, path, noise(128<<20))
	f := listOne(b, path)
	b.SetBytes(f.Size)
	for b.Loop() {
		_, err := f.Digest(b.Context())
		check(b, err)
	}
}

func TestS3NeedsRegistration(t *testing.T) {
	RegisterS3(unregistered)
	_, listing := List(t.Context(), []string{"s3://bucket/f"})
	_, claiming := Claim(t.Context(), "s3://bucket/f", ours)
	for _, err := range []error{listing, claiming} {
		if err == nil || !strings.Contains(err.Error(), "no S3 support") {
			t.Errorf("got %v", err)
		}
	}
}

func TestInMemory(t *testing.T) {
	f := InMemory("k=1/rows", []byte("content"))
	if content, err := readAll(t.Context(), f); err != nil || content != "content" || describe([]File{f}) != "k=1/rows" || f.Remote() {
		t.Errorf("%+v holds %q, %v", f, content, err)
	}
	if got, err := f.Digest(t.Context()); err != nil || got != fmt.Sprintf("%x", xxh3.HashString128("content").Bytes()) {
		t.Errorf("got the digest %s, %v", got, err)
	}
}
