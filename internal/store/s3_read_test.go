package store_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"

	"plabatch/internal/store"
)

func TestS3ReadsAhead(t *testing.T) {
	s := startSlowS3(t)
	content := noise(20 << 20)
	s.put("f", content)
	for name, c := range map[string]struct {
		length, stride int
		requests, sent int64
	}{
		"text in small pieces":    {4 << 10, 4 << 10, 12, 21 << 20},
		"text in large pieces":    {1 << 20, 1 << 20, 8, 21 << 20},
		"the headers of a stream": {8, 100 << 10, 12, 21 << 20},
		"those of large batches":  {8, 1 << 20, 8, 21 << 20},
		"one narrow column":       {100 << 10, 2 << 20, 10, 1 << 20},
	} {
		r, err := listOne(t, "s3://bucket/f").Open(t.Context())
		check(t, err)
		s.requests.Store(0)
		s.sent.Store(0)
		part := make([]byte, c.length)
		for at := 0; at+c.length <= len(content); at += c.stride {
			if _, err := r.ReadAt(part, int64(at)); err != nil || string(part) != content[at:at+c.length] {
				t.Fatalf("%s: wrong bytes at %d, %v", name, at, err)
			}
		}
		if s.requests.Load() > c.requests || s.sent.Load() > c.sent {
			t.Errorf("%s took %d requests for %d bytes", name, s.requests.Load(), s.sent.Load())
		}
	}
}

func TestS3ReadsInAnyOrder(t *testing.T) {
	s := startS3(t)
	content := noise(24 << 20)
	s.put("f", content)
	f := listOne(t, "s3://bucket/f")
	const capacity = 8 << 20
	cached := store.LimitCache(f, capacity)
	var group sync.WaitGroup
	for pair := range uint64(2) {
		r, err := f.Open(t.Context())
		check(t, err)
		for seed := range uint64(2) {
			group.Go(func() {
				random, at := rand.New(rand.NewPCG(pair, seed)), 0
				for range 100 {
					part := make([]byte, 1+random.IntN(1<<random.IntN(22)))
					at = (at + len(content) + random.IntN(1<<random.IntN(26)) - 1000) % len(content)
					want := content[at:min(at+len(part), len(content))]
					if n, err := r.ReadAt(part, int64(at)); string(part[:n]) != want || err != nil && !errors.Is(err, io.EOF) {
						t.Errorf("%d bytes at %d: got %d, %v", len(part), at, n, err)
					}
					at += len(part)
				}
			})
		}
	}
	group.Wait()
	if cached() > capacity || cached() < capacity/4 {
		t.Errorf("the cache holds %d bytes", cached())
	}
}

func TestS3ReaderOutlivesAnotherThatIsCancelled(t *testing.T) {
	s := startS3(t)
	s.put("f", "content")
	f := listOne(t, "s3://bucket/f")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var group sync.WaitGroup
	s.fail(func(http.ResponseWriter, *http.Request) {
		s.fail(nil)
		group.Go(func() {
			if content, err := readAll(t.Context(), f); err != nil || content != "content" {
				t.Errorf("the second reader got %q, %v", content, err)
			}
		})
		cancel()
	})
	if _, err := readAll(ctx, f); !errors.Is(err, context.Canceled) {
		t.Errorf("the first reader got %v", err)
	}
	group.Wait()
}
