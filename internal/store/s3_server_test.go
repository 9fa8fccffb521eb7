package store_test

import (
	"crypto/md5"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"plabatch/internal/store"
	"plabatch/internal/store/s3"
)

// The helpers of the local tests.
var (
	check           = store.Check
	write           = store.Write
	listOne         = store.ListOne
	readAll         = store.ReadAll
	contentOf       = store.ContentOf
	describe        = store.Describe
	sampleTree      = store.SampleTree
	checkListings   = store.CheckListings
	checkPublishing = store.CheckPublishing
	checkTables     = store.CheckTables
	drafted         = store.Drafted
	produce         = store.Produce
	noise           = store.Noise
	ours            = store.Ours
	denied          = store.Denied
	errSecretInURL  = store.ErrSecretInURL
)

func useTimeout(timeout time.Duration) { store.RegisterS3(s3.Backend{Timeout: timeout}.Open) }

func status(err error) int {
	if failure, ok := errors.AsType[*s3.StatusError](err); ok {
		return failure.Status
	}
	return 0
}

const (
	testTimeout = time.Second
	putIDKey    = "plabatch-put"
	testKeyID   = "test-key-id"
	testSecret  = "test-secret"
)

// useEndpoint points the AWS settings at a server, and at nothing else.
func useEndpoint(t *testing.T, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": testKeyID, "AWS_SECRET_ACCESS_KEY": testSecret, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": filepath.Join(home, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "credentials"),
		"HOME": home, "XDG_CACHE_HOME": home,
	} {
		t.Setenv(name, value)
	}
}

// fakeS3 serves one bucket, named bucket, five keys to a page.
type fakeS3 struct {
	*httptest.Server

	mutex   sync.Mutex
	objects map[string]fakeObject
	fault   http.HandlerFunc // if set, handles all requests

	latency, requests, sent atomic.Int64
}

type fakeObject struct{ content, mark, etag string }

func newFakeObject(content, mark string) fakeObject {
	return fakeObject{content, mark, fmt.Sprintf(`"%x"`, md5.Sum([]byte(content)))}
}

func startS3(t *testing.T) *fakeS3 {
	s := &fakeS3{objects: map[string]fakeObject{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		handle := s.fault
		s.mutex.Unlock()
		if handle == nil {
			handle = s.serve
		}
		s.requests.Add(1)
		time.Sleep(time.Duration(s.latency.Load()))
		handle(countingWriter{w, &s.sent}, r)
	}))
	useEndpoint(t, s.URL)
	useTimeout(testTimeout)
	t.Cleanup(s.Close)
	return s
}

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Flush() { w.ResponseWriter.(http.Flusher).Flush() }

func (w countingWriter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

// startSlowS3 takes as long over each request as a real service does.
func startSlowS3(t *testing.T) *fakeS3 {
	s := startS3(t)
	s.latency.Store(int64(20 * time.Millisecond))
	return s
}

func (s *fakeS3) put(url, content string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.objects[strings.TrimPrefix(url, "s3://bucket/")] = newFakeObject(content, "")
}

func (s *fakeS3) fail(fault http.HandlerFunc) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.fault = fault
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, r.Header.Get("Authorization"))
}

func (s *fakeS3) serve(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	name, key, _ := strings.Cut(r.URL.Path[1:], "/")
	o, exists := s.objects[key]
	switch query := r.URL.Query(); {
	case name != "bucket":
		refuse(w, r, http.StatusNotFound, "NoSuchBucket")
	case key == "":
		s.list(w, query)
	case query.Has("uploads"):
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case query.Has("uploadId"):
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
	case r.Method == http.MethodPut:
		content, _ := io.ReadAll(r.Body)
		if exists && r.Header.Get("If-Match") != o.etag || !exists && r.Header.Get("If-None-Match") != "*" {
			refuse(w, r, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		}
		s.objects[key] = newFakeObject(string(content), r.Header.Get("X-Amz-Meta-"+putIDKey))
	case !exists:
		refuse(w, r, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", o.etag)
		w.Header().Set("X-Amz-Meta-"+putIDKey, o.mark)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(o.content))
	}
}

func (s *fakeS3) list(w io.Writer, query url.Values) {
	type item struct {
		Key, ETag string
		Size      int
	}
	type folder struct{ Prefix string }
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		Contents              []item
		CommonPrefixes        []folder
		IsTruncated           bool
		NextContinuationToken string
	}
	prefix, after := query.Get("prefix"), query.Get("continuation-token")
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		rest, matches := strings.CutPrefix(key, prefix)
		name, _, nested := strings.Cut(rest, "/")
		if nested = nested && query.Has("delimiter"); nested {
			key = prefix + name + "/"
		}
		if !matches || key <= after {
			continue
		}
		if page.IsTruncated = len(page.Contents)+len(page.CommonPrefixes) == 5; page.IsTruncated {
			break
		}
		if nested {
			page.CommonPrefixes = append(page.CommonPrefixes, folder{key})
		} else {
			page.Contents = append(page.Contents, item{key, s.objects[key].etag, len(s.objects[key].content)})
		}
		after, page.NextContinuationToken = key, key
	}
	_ = xml.NewEncoder(w).Encode(page)
}
