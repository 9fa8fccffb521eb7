package sched

import (
	"context"
	"encoding/hex"
	"math"
	"strings"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/work"
)

// digest is a 128-bit hash.
type digest [16]byte

// digestOf hashes parts so that no byte can pass from one to the next unnoticed.
func digestOf(parts ...[]byte) digest {
	var buffer [8 * len(digest{})]byte
	joined := buffer[:0]
	for _, part := range parts {
		hash := xxh3.Hash128(part).Bytes()
		joined = append(joined, hash[:]...)
	}
	return xxh3.Hash128(joined).Bytes()
}

func (d digest) String() string { return hex.EncodeToString(d[:]) }

// digestRows hashes a sample's values, and which of its rows are trained on or held out.
func (s *sample) digestRows(ctx context.Context, pool *work.Pool) error {
	const spanBytes = 4 << 20
	cells := s.stored.Bytes()
	if size := len(cells); size > spanBytes {
		spans := make([]byte, work.SpanCount(size, spanBytes)*len(digest{}))
		err := pool.Spans(ctx, size, spanBytes, func(span, from, to int) error {
			hash := digestOf(cells[from:to])
			copy(spans[span*len(hash):], hash[:])
			return nil
		})
		if err != nil {
			return err
		}
		cells = spans
	}
	s.digest = digestOf(cells, dataset.Bytes(s.stored.Residual), dataset.Bytes(s.weights), dataset.Bytes(s.training),
		dataset.Bytes(s.holdout), dataset.Bytes([]uint64{s.key}))
	return nil
}

// fingerprint covers a model's rows and settings, given the digest of its sample and label.
func fingerprint(labelled digest, t task, sweep model.Sweep) string {
	return digestOf(labelled[:], dataset.Bytes([]uint64{
		uint64(t.positive), uint64(t.negative), uint64(sweep.Seed), math.Float64bits(sweep.Eta), math.Float64bits(sweep.Margin),
	})).String()
}

// withStart adds a warm start to a fingerprint, as a part of its own that the audit can leave aside.
func withStart(fingerprint string, start *dataset.Plane) string {
	return fingerprint + "-" + digestOf(dataset.Bytes(start.W), dataset.Bytes([]float64{start.Bias})).String()
}

func withoutStart(fingerprint string) string {
	rows, _, _ := strings.Cut(fingerprint, "-")
	return rows
}
