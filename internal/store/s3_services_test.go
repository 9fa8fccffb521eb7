package store_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"plabatch/internal/store"
)

// These tests imitate what particular services are reported to do.

const outURL = "s3://bucket/out"

func TestS3RetriesAConflict(t *testing.T) {
	s := startSlowS3(t)
	var conflicts atomic.Int32
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && conflicts.Add(-1) >= 0 {
			refuse(w, r, http.StatusConflict, "ConditionalRequestConflict")
		} else {
			s.serve(w, r)
		}
	})
	conflicts.Store(2)
	check(t, produce(t, outURL, "ours 1", (*store.Draft).Publish))
	conflicts.Store(1000)
	if err := produce(t, outURL, "ours 2", (*store.Draft).Publish); status(err) != http.StatusConflict || contentOf(t, outURL) != "ours 1" {
		t.Errorf("lasting conflicts without a rival gave %v", err)
	}
}

// checkRace shows that the second of two overlapping runs loses.
func checkRace(t *testing.T) {
	t.Helper()
	for _, content := range []string{"ours 1", "ours 2"} {
		_, first := drafted(t, outURL, content)
		_, second := drafted(t, outURL, "ours, too late")
		check(t, first.Publish(t.Context()))
		if err := second.Publish(t.Context()); !errors.Is(err, store.ErrBusy) || contentOf(t, outURL) != content {
			t.Errorf("the second of two runs gave %v", err)
		}
	}
}

func TestS3TakesOnlyUnquotedETags(t *testing.T) {
	s := startSlowS3(t)
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if etag := r.Header.Get("If-Match"); etag != "" {
			r.Header.Set("If-Match", `"`+etag+`"`)
		}
		s.serve(w, r)
	})
	checkRace(t)
}

func TestS3RivalJustBeforeThePut(t *testing.T) {
	s := startSlowS3(t)
	for _, rival := range []string{"ours, first rival", "ours, second rival"} {
		s.fail(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				s.put(outURL, rival)
			}
			s.serve(w, r)
		})
		if err := produce(t, outURL, "ours", (*store.Draft).Publish); !errors.Is(err, store.ErrBusy) || contentOf(t, outURL) != rival {
			t.Errorf("got %v", err)
		}
	}
}

func TestS3RetriesUntilItsTimeout(t *testing.T) {
	s := startSlowS3(t)
	s.put("f", "content")
	recovery := sync.OnceValue(func() time.Time { return time.Now().Add(testTimeout * 9 / 10) })
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if time.Now().Before(recovery()) {
			refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		} else {
			s.serve(w, r)
		}
	})
	listOne(t, "s3://bucket/f")
}

func TestS3WithoutTheRightToList(t *testing.T) {
	s := startSlowS3(t)
	s.put("unreadable", "theirs")
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead || r.Method == http.MethodGet {
			recorded := httptest.NewRecorder()
			if s.serve(recorded, r); recorded.Code == http.StatusNotFound || r.URL.Query().Has("list-type") || strings.HasSuffix(r.URL.Path, "unreadable") {
				refuse(w, r, http.StatusForbidden, "AccessDenied")
				return
			}
		}
		s.serve(w, r)
	})
	check(t, produce(t, outURL, "ours, rejected", (*store.Draft).Reject))
	checkRace(t)
	if err := produce(t, "s3://bucket/unreadable", "ours", (*store.Draft).Publish); err == nil || !strings.Contains(err.Error(), "s3:GetObject") {
		t.Errorf("an object that may not be read gave %v", err)
	}
}

func TestS3AsGoogleServesIt(t *testing.T) {
	s := startSlowS3(t)
	var refusesConditions atomic.Bool
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.Header.Get("Authorization"), "accept-encoding") || r.Header.Get("Accept-Encoding") != "identity":
			refuse(w, r, http.StatusForbidden, "SignatureDoesNotMatch")
		case r.Method == http.MethodPut && refusesConditions.Load():
			refuse(w, r, http.StatusNotImplemented, "NotImplemented")
		case r.Method == http.MethodPut: // whatever its condition
			content, _ := io.ReadAll(r.Body)
			s.put(outURL, string(content))
		default:
			s.serve(w, r)
		}
	})
	checkRace(t)
	refusesConditions.Store(true)
	if err := produce(t, outURL, "ours", (*store.Draft).Publish); err == nil || !strings.Contains(err.Error(), "conditional writes") {
		t.Errorf("a server without conditional writes gave %v", err)
	}
}

func TestS3FolderMarkersAndDirectoryBuckets(t *testing.T) {
	s := startSlowS3(t)
	for _, marker := range []string{"t", "t/v.1", "t/v.1/day=1", "t/v.1/day=2.5", "t/unused"} {
		s.put(marker, "")
	}
	s.put("t/v.1/day=1/p.parquet", "rows")
	s.put("t/x/cut.parquet", "")
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if prefix := r.URL.Query().Get("prefix"); prefix != "" && !strings.HasSuffix(prefix, "/") {
			refuse(w, r, http.StatusBadRequest, "InvalidRequest")
		} else {
			s.serve(w, r)
		}
	})
	for input, want := range map[string]string{"t": "v.1/day=1/p.parquet(day:1) x/cut.parquet", "t/v*": "v.1/day=1/p.parquet(day:1)"} {
		files, err := store.List(t.Context(), []string{"s3://bucket/" + input})
		if got := describe(files); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestS3DirectoryBucketGetsACRC32(t *testing.T) {
	s := startS3(t)
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Content-MD5") != "":
			refuse(w, r, http.StatusNotImplemented, "NotImplemented")
		case r.Method == http.MethodPut && r.Header.Get("X-Amz-Checksum-Crc32") == "":
			refuse(w, r, http.StatusBadRequest, "NoChecksum")
		default:
			s.serve(w, r)
		}
	})
	checkRace(t)
}

func TestS3FailureIsNotAbsence(t *testing.T) {
	s := startS3(t)
	useTimeout(testTimeout / 5)
	for _, key := range []string{"t/k=a/p.parquet", "v[1]/p.parquet", "v1/p.parquet"} {
		s.put(key, "rows")
	}
	for input, failing := range map[string]string{"t/k=a": "t/", "v[1]/*.parquet": "v[1]/"} {
		for _, code := range []int{http.StatusTooManyRequests, http.StatusBadRequest, http.StatusNotImplemented} {
			s.fail(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Get("prefix") == failing {
					refuse(w, r, code, "Failure")
				} else {
					s.serve(w, r)
				}
			})
			if files, err := store.List(t.Context(), []string{"s3://bucket/" + input}); status(err) != code {
				t.Errorf("%s: %d for %s gave %q, %v", input, code, failing, describe(files), err)
			}
		}
	}
}

func TestS3Schemes(t *testing.T) {
	startSlowS3(t)
	check(t, produce(t, "s3a://bucket/out", "ours", (*store.Draft).Publish))
	if got := contentOf(t, "s3n://bucket/out"); got != "ours" {
		t.Errorf("got %q", got)
	}
	_, listing := store.List(t.Context(), []string{"gs://bucket/f?token=" + testSecret})
	_, claiming := store.Claim(t.Context(), "gs://bucket/f?token="+testSecret, ours)
	for _, err := range []error{listing, claiming} {
		if text := fmt.Sprint(err); !strings.Contains(text, "gs:// URLs are not supported") || strings.Contains(text, testSecret) {
			t.Errorf("got %v", err)
		}
	}
}

func TestS3ArchivedObject(t *testing.T) {
	s := startSlowS3(t)
	s.put("f", "content")
	f := listOne(t, "s3://bucket/f")
	s.fail(func(w http.ResponseWriter, r *http.Request) { refuse(w, r, http.StatusForbidden, "InvalidObjectState") })
	if _, err := readAll(t.Context(), f); err == nil || !strings.Contains(err.Error(), "restore") || strings.Contains(err.Error(), "credentials") {
		t.Errorf("got %v", err)
	}
	s.fail(nil)
	if content, err := readAll(t.Context(), f); err != nil || content != "content" {
		t.Errorf("once restored it gave %q, %v", content, err)
	}
}

func TestS3ContentType(t *testing.T) {
	s := startSlowS3(t)
	for content, want := range map[string]string{"<!DOCTYPE html>\n<html>": "text/html; charset=utf-8", "PAR1\x15\x04\x15": "application/octet-stream"} {
		s.put(outURL, "")
		s.fail(func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Content-Type"); r.Method == http.MethodPut && got != want {
				t.Errorf("%q is stored as %s", content, got)
			}
			s.serve(w, r)
		})
		check(t, produce(t, outURL, content, (*store.Draft).Publish))
	}
}

func TestUnreadableStateMattersOnlyInASavedDataset(t *testing.T) {
	s := startS3(t)
	for _, key := range []string{"state.json", "plain/p.parquet", "saved/state.json", "saved/dataset_info.json", "saved/p.arrow"} {
		s.put(key, "{}")
	}
	s.fail(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "state.json") {
			refuse(w, r, http.StatusForbidden, "AccessDenied")
		} else {
			s.serve(w, r)
		}
	})
	listOne(t, "s3://bucket/plain")
	if _, err := store.List(t.Context(), []string{"s3://bucket/saved"}); !denied(err) {
		t.Errorf("got %v", err)
	}
}

func TestS3FindsATableInAVeryLargeFolder(t *testing.T) {
	s := startS3(t)
	for i := range 1001 {
		s.put(fmt.Sprintf("t/%04d.parquet", i), "rows")
	}
	s.put("t/_spark_metadata/0", "log")
	if _, err := store.List(t.Context(), []string{"s3://bucket/t/0000.parquet"}); err == nil || !strings.Contains(err.Error(), "_spark_metadata") {
		t.Errorf("got %v", err)
	}
}
