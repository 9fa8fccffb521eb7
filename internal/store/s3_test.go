package store_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"plabatch/internal/store"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// checkS3 is what any S3 server must give, in the folder at root.
func checkS3(t *testing.T, root string, put func(url, content string)) {
	for _, path := range sampleTree {
		put(root+"/in/"+path, path)
	}
	put(root+"/in/a/sub/", "")
	put(root+"/in/a/sub_$folder$", "")
	checkListings(t, root+"/in/")
	checkPublishing(t, root, put)
	checkTables(t, root+"/tables/", put)

	for range 2 { // onto nothing, then onto the first winner
		_, first := drafted(t, root+"/race", "ours "+rand.Text())
		o, second := drafted(t, root+"/race", "ours, too late")
		check(t, first.Publish(t.Context()))
		if err := second.Publish(t.Context()); !errors.Is(err, store.ErrBusy) || o.JournalPath() != "" || contentOf(t, root+"/race") == "ours, too late" {
			t.Errorf("the second of two runs gave %v, with the journal %q", err, o.JournalPath())
		}
	}

	content := noise(200_000)
	put(root+"/big", content)
	f := listOne(t, root+"/big")
	r, err := f.Open(t.Context())
	check(t, err)
	for _, offset := range []int{0, 1, 200_000 - store.MinFetch - 1, 200_000 - store.MinFetch, 199_000, 199_999} {
		part, want := make([]byte, 1000), content[offset:min(offset+1000, len(content))]
		if n, err := r.ReadAt(part, int64(offset)); string(part[:n]) != want || (n < 1000) != errors.Is(err, io.EOF) {
			t.Errorf("at %d: got %d bytes, %v", offset, n, err)
		}
	}
	unread := listOne(t, root+"/big")
	put(root+"/big", content[1:]+"!")
	if _, err := readAll(t.Context(), unread); !errors.Is(err, store.ErrChanged) {
		t.Errorf("a replaced object gave %v", err)
	}
	before, err := f.Digest(t.Context())
	check(t, err)
	if after, err := listOne(t, root+"/big").Digest(t.Context()); err != nil || after == before || !f.Remote() {
		t.Errorf("the digest went from %q to %q, %v", before, after, err)
	}
}

func TestS3(t *testing.T) { checkS3(t, "s3://bucket/root", startS3(t).put) }

// TestRealS3 needs a server at PLABATCH_TEST_S3 that accepts testKeyID and testSecret.
func TestRealS3(t *testing.T) {
	endpoint := os.Getenv("PLABATCH_TEST_S3")
	if endpoint == "" {
		t.Skip("PLABATCH_TEST_S3 is not set")
	}
	useEndpoint(t, endpoint)
	useTimeout(0)
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithDefaultRegion("us-east-1"))
	check(t, err)
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
	})
	name := "test-" + strings.ToLower(rand.Text())
	root := "s3://" + name + "/"
	_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	check(t, err)
	put := func(url, content string) {
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &name, Key: new(strings.TrimPrefix(url, root)), Body: strings.NewReader(content)})
		check(t, err)
	}
	checkS3(t, root+"root", put)

	for i := range 1100 {
		put(root+fmt.Sprintf("many/k=%d/%d", i%7, i), "x")
	}
	if files, err := store.List(t.Context(), []string{root + "many"}); err != nil || len(files) != 1100 {
		t.Errorf("got %d files, %v", len(files), err)
	}
	large := "ours" + noise(40<<20)
	check(t, produce(t, root+"large", large, (*store.Draft).Publish))
	check(t, produce(t, root+"large", large+"!", (*store.Draft).Publish))
	if contentOf(t, root+"large") != large+"!" {
		t.Error("a large output came back different")
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	if _, err := store.Claim(t.Context(), root+"new", ours); status(err) != http.StatusForbidden {
		t.Errorf("a wrong secret gave %v", err)
	}
}

func TestS3OutlastsFaults(t *testing.T) {
	s := startS3(t)
	var requests atomic.Int32
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-2/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
			refuse(w, r, http.StatusMovedPermanently, "PermanentRedirect")
			return
		}
		switch requests.Add(1) % 3 {
		case 0:
			s.serve(w, r)
		case 1:
			refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		case 2: // the work is done, but the answer breaks off
			recorded := httptest.NewRecorder()
			s.serve(recorded, r)
			if recorded.Body.Len() > 0 {
				maps.Copy(w.Header(), recorded.Header())
				w.WriteHeader(recorded.Code)
				_, _ = w.Write(recorded.Body.Bytes()[:recorded.Body.Len()/2])
				w.(http.Flusher).Flush()
			}
			panic(http.ErrAbortHandler)
		}
	})
	for i := range 3 {
		content := "ours" + noise(100_000+i)
		check(t, produce(t, "s3://bucket/folder/out", content, (*store.Draft).Publish))
		if contentOf(t, "s3://bucket/folder/") != content {
			t.Error("the content came back different")
		}
	}
}

func TestS3Failures(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(s *fakeS3)
		says  string
	}{
		"stopped": {func(s *fakeS3) { s.Close() }, "refused"},
		"hung": {func(s *fakeS3) {
			s.fail(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
			})
		}, "timeout"},
		"denied": {func(s *fakeS3) {
			s.fail(func(w http.ResponseWriter, r *http.Request) { refuse(w, r, http.StatusForbidden, "AccessDenied") })
		}, "403"},
	} {
		t.Run(name, func(t *testing.T) {
			s := startS3(t)
			s.put("out", "ours, old")
			useTimeout(300 * time.Millisecond)
			_, d := drafted(t, "s3://bucket/out", "ours, new")
			previous := listOne(t, "s3://bucket/out")
			c.fault(s)
			_, reading := readAll(t.Context(), previous)
			_, listing := store.List(t.Context(), []string{"s3://bucket/out"})
			if _, ok := errors.AsType[*store.ReadError](reading); !ok {
				t.Errorf("%v is no ReadError", reading)
			}
			for _, err := range []error{reading, listing, d.Publish(t.Context())} {
				if text := fmt.Sprint(err); !strings.Contains(text, c.says) || !strings.Contains(text, "s3://bucket/out") || strings.Contains(text, testKeyID) {
					t.Errorf("got %v, want %q", err, c.says)
				}
			}
		})
	}
}

func TestS3ClaimFailsEarly(t *testing.T) {
	s := startS3(t)
	s.put("old", "ours")
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead || strings.HasPrefix(r.URL.Path, "/other") {
			s.serve(w, r)
		} else {
			refuse(w, r, http.StatusForbidden, "AccessDenied")
		}
	})
	for path, want := range map[string]string{
		"s3://bucket/new": "AccessDenied", "s3://bucket/old": "AccessDenied", "s3://other/new": "NoSuchBucket", "s3://bucket": "folder", "s3://": "bucket",
	} {
		if _, err := store.Claim(t.Context(), path, ours); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestS3DistrustsLaxServers(t *testing.T) {
	s := startS3(t)
	for _, header := range []string{"Range", "If-Match"} {
		s.put("f", noise(100_000))
		r, err := listOne(t, "s3://bucket/f").Open(t.Context())
		check(t, err)
		if header == "If-Match" {
			s.put("f", noise(100_001))
		}
		s.fail(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del(header)
			s.serve(w, r)
		})
		if _, err := r.ReadAt(make([]byte, 10), 10); err == nil {
			t.Errorf("a server that ignores %s was believed", header)
		}
	}
}

func TestS3Settings(t *testing.T) {
	s := startS3(t)
	s.put("f", "content")
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if signed := r.Header.Get("Authorization"); !strings.Contains(signed, "=profile-id/") || !strings.Contains(signed, "/ap-south-1/") ||
			r.Header.Get("X-Amz-Security-Token") != "token" {
			t.Errorf("got the headers %v", r.Header)
		}
		s.serve(w, r)
	})
	write(t, os.Getenv("AWS_CONFIG_FILE"), "[profile p]\nregion = ap-south-1\n")
	write(t, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), "[p]\naws_access_key_id = profile-id\naws_secret_access_key = s\naws_session_token = token\n")
	for name, value := range map[string]string{"AWS_PROFILE": "p", "AWS_ACCESS_KEY_ID": "", "AWS_ENDPOINT_URL": s.URL + "/wrong", "AWS_ENDPOINT_URL_S3": s.URL} {
		t.Setenv(name, value)
	}
	if got := contentOf(t, "s3://bucket/f"); got != "content" {
		t.Errorf("got %q", got)
	}
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	s := startS3(t)
	expect := func(path, want string) {
		t.Helper()
		_, listing := store.List(t.Context(), []string{path})
		_, claiming := store.Claim(t.Context(), path, ours)
		for _, err := range []error{listing, claiming} {
			if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), testSecret) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	expect("s3://id:"+testSecret+"/more@bucket/f", errSecretInURL.Error())
	t.Setenv("AWS_ENDPOINT_URL", strings.Replace(s.URL, "//", "//id:"+testSecret+"@", 1))
	expect("s3://bucket/f", "AWS_ENDPOINT_URL must be")
}
